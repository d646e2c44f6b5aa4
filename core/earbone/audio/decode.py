"""Files to blocks. The reader is chosen by content, never by name.

libsndfile reads WAV files whose header tells the truth, and FFmpeg reads everything else.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from os import PathLike
from typing import BinaryIO, cast

import soundfile

from earbone.audio.blocks import BLOCK_SAMPLES, Block, Limits, to_full_scale
from earbone.audio.containers import Part, PartReader, parts_of
from earbone.errors import AudioError, FormatError
from earbone.grid import SHORTEST_S
from earbone.result import Notice

_MOST_EMPTY_PARTS = 100
_HEADER_SLACK = 256  # some recorders count their header into the size of the data
_NOT_AUDIO = {
    b"\0\5\x16\7": "a macOS metadata file (._name), not the recording of the same name",
    b"#EXTM3U": "a playlist, which holds no audio itself",
    b"ffconcat": "a list of files, which holds no audio itself",
    b"PK\3\4": "a zip archive",
    b"version https://git-lfs": "a Git LFS pointer, not the recording itself",
    b"<": "a web page or XML, perhaps from a download that failed",
    b"{": "JSON text",
    bytes(64): "blank where its header should be",
}


def decode(
    source: str | PathLike[str] | BinaryIO, limits: Limits | None = None, skip_s: float = 0
) -> Iterator[Block | Notice]:
    """The whole of a file as blocks, with a notice for any damage that only the file format shows.

    A file that states a length past the limit is refused before any of it is decoded. Audio before `skip_s` is not
    wanted: WAV and FLAC, in which a seek is exact, give it as a gap.
    """
    try:
        with ExitStack() as stack:
            file = stack.enter_context(open(source, "rb")) if isinstance(source, str | PathLike) else source  # noqa: PTH123
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
            guarded = _Guarded(file)
            try:
                yield from _decode_file(cast("BinaryIO", guarded), limits or Limits(), skip_s)
            finally:
                if guarded.failure:
                    raise guarded.failure
    except OSError as error:
        cause = f"Cannot read {error.filename or 'the file'}: {error.strerror or error}."
        raise AudioError("unreadable_file", f"{cause} Check its path, its permissions and the disk.") from error


class _Guarded:
    """Keeps a failed read for later, since libsndfile would take that for the end of the file."""

    def __init__(self, file: BinaryIO) -> None:
        self.failure: Exception | None = None
        self._file = file

    def read(self, size: int = -1) -> bytes:
        try:
            return b"" if self.failure else self._file.read(size)
        except Exception as error:  # a remote store has errors of its own
            self.failure = error
            return b""

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):  # a damaged header can point anywhere
            return -1


def _decode_file(file: BinaryIO, limits: Limits, skip_s: float) -> Iterator[Block | Notice]:
    file.seek(0)
    head = file.read(64)
    if not head:
        raise AudioError("empty_file", "The file is empty. Send the audio itself, and check that it was saved.")
    for start, what in _NOT_AUDIO.items():
        if head.startswith(start):
            raise FormatError("unsupported_format", f"The file is {what}. Send a recording, such as WAV or FLAC.")
    covered_s = 0.0
    for number, part in enumerate(parts_of(file)):
        if number > _MOST_EMPTY_PARTS + covered_s / SHORTEST_S:
            raise FormatError("unsupported_format", "The file is many files joined, which hold next to no audio.")
        try:
            for block in _decode_part(cast("BinaryIO", PartReader(file, part)), part, limits, skip_s - covered_s):
                covered_s += block.duration_s if isinstance(block, Block) else 0
                yield block
        except FormatError:
            if not covered_s:
                raise
            yield Notice(code="damaged", message=f"The file cannot be decoded after {covered_s:.2f} s.")
            return


def _decode_part(file: BinaryIO, part: Part, limits: Limits, skip_s: float) -> Iterator[Block | Notice]:
    skip_s = max(0, skip_s)
    if part.lacking > _HEADER_SLACK:
        message = f"The file ends {part.lacking} bytes earlier than its header says. What is there was scored."
        yield Notice(code="truncated", message=message)
    elif part.lacking < 0:
        message = "The header understates the length, as after a power loss. The whole file was scored."
        yield Notice(code="header_repaired", message=message)
    is_wav = part.form in ("wav", "rifx")
    ignore_length = part.form == "wav" and part.lacking < 0  # it may hold more than a size of 32 bits can state
    if is_wav and not ignore_length and (sound := _open_with_libsndfile(file)):
        with sound:
            limits.check_duration(sound.frames / sound.samplerate)
            if skipped := min(int(skip_s * sound.samplerate), sound.frames):
                yield Block.gap(sound.channels, sound.seek(skipped), sound.samplerate)
            # libsndfile converts 16-bit samples to float more slowly than NumPy does.
            dtype = "int16" if sound.subtype == "PCM_16" else "float32"
            while len(samples := sound.read(BLOCK_SAMPLES // sound.channels, dtype, always_2d=True)):
                yield Block(to_full_scale(samples).T, sound.samplerate)
    else:
        from earbone.audio.ffmpeg import decode_with_ffmpeg  # slow to import

        file.seek(0)
        yield from decode_with_ffmpeg(file, limits, skip_s, is_wav=is_wav, ignore_length=ignore_length)


def _open_with_libsndfile(file: BinaryIO) -> soundfile.SoundFile | None:
    try:
        return soundfile.SoundFile(file)
    except soundfile.LibsndfileError:
        return None
