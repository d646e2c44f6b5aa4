"""Files to blocks. The reader is chosen by content, never by name.

libsndfile reads WAV files whose header tells the truth, and FFmpeg reads everything else.
"""

import io
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from os import PathLike
from typing import BinaryIO, cast

import soundfile

from earbone.audio.blocks import BLOCK_SAMPLES, Block, Limits, to_full_scale
from earbone.errors import AudioError, FormatError
from earbone.result import Notice

_MOST_CHUNKS = 1000
_LONGEST_PADDING = 4096
_UNKNOWN_SIZES = {0xFFFFFFFF, 0x7FFFFFFF, 0x80000000, 0x7FFFF000}  # what programs write into a pipe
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
    """A file as both libraries should see it.

    It has no name, which they would take as a hint at the format. It keeps a failed read for later,
    since libsndfile would take that for the end of the file.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.failure: Exception | None = None
        self._file, self.tell = file, file.tell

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
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(64)
    if not head:
        raise AudioError("empty_file", "The file is empty. Send the audio itself, and check that it was saved.")
    for start, what in _NOT_AUDIO.items():
        if head.startswith(start):
            raise FormatError("unsupported_format", f"The file is {what}. Send a recording, such as WAV or FLAC.")
    is_wav = head[:4] in (b"RIFF", b"RF64") and head[8:12] == b"WAVE"
    lacking = _wav_bytes_lacking(file, size) if is_wav else 0
    if lacking > _HEADER_SLACK:
        message = f"The file ends {lacking} bytes earlier than its header says. What is there was scored."
        yield Notice(code="truncated", message=message)
    elif lacking < 0:
        message = "The header understates the length, as after a power loss. The whole file was scored."
        yield Notice(code="header_repaired", message=message)
    file.seek(0)
    if is_wav and lacking >= 0 and (sound := _open_with_libsndfile(file)):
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
        yield from decode_with_ffmpeg(file, limits, skip_s, is_wav=is_wav, ignore_length=lacking < 0)


def _open_with_libsndfile(file: BinaryIO) -> soundfile.SoundFile | None:
    try:
        return soundfile.SoundFile(file)
    except soundfile.LibsndfileError:
        return None


def _wav_bytes_lacking(file: BinaryIO, size: int) -> int:
    """The audio that a WAV header promises less what the file holds: negative if it holds more."""
    place, long_size = 12, None
    for _ in range(_MOST_CHUNKS):
        file.seek(place)
        chunk = file.read(24).ljust(24, b"\0")
        tag, declared, _, second_field = struct.unpack("<4sIQQ", chunk)
        place += 8
        if tag == b"ds64":
            long_size = second_field
        elif tag == b"data":
            held = size - place
            if long_size is not None:
                declared = long_size
            elif declared in _UNKNOWN_SIZES:
                return min(0, declared - held)
            if declared < held and _is_metadata(file, place + declared, size):
                return 0
            return int(declared - held)
        place += declared + declared % 2
    return 0


def _is_metadata(file: BinaryIO, place: int, size: int) -> bool:
    """Whether the rest of the file is chunks, a tag or padding, and not more audio."""
    for _ in range(_MOST_CHUNKS):
        file.seek(place)
        rest = file.read(_LONGEST_PADDING)
        chunk = rest.removeprefix(b"\0")  # an odd length may or may not be padded
        is_padding = len(rest) < _LONGEST_PADDING and not any(rest)
        if is_padding or len(rest) < 8 or chunk[:3] in (b"ID3", b"TAG"):
            return True
        place += len(rest) - len(chunk) + 8 + int.from_bytes(chunk[4:8], "little")
        if place > size + _LONGEST_PADDING or not all(32 <= letter < 127 for letter in chunk[:4]):
            return False
    return True
