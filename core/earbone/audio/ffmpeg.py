"""Compressed audio through FFmpeg, with every sample kept at its own time."""

import io
import re
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, BinaryIO, cast

import av
import numpy as np
from av.container import InputContainer

from earbone.audio.blocks import BLOCK_SAMPLES, Block, Limits, to_full_scale
from earbone.audio.joined_stream import JoinedStream
from earbone.errors import FormatError
from earbone.result import Notice

# Only formats that hold their own audio: a playlist could make FFmpeg open other files or addresses.
_FORMATS = "wav,w64,aiff,caf,au,nistsphere,flac,wv,mp3,aac,ogg,mov,matroska,mpegts,amr,asf,avi"
_STATE_THEIR_LENGTH = {"flac", "mov", "wv", "aiff", "caf"}
_CHECKED_AS_CONTAINERS = {"aiff", "caf"}  # their chunks have already shown whether they are cut short
# Tags are often not UTF-8. PyAV 19, which needs Python 3.12, no longer minds or takes this option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_LIVE_BLOCK_SAMPLES = 2048
_LENGTH_SLACK_S = 0.2
_LONGEST_OGG_PAGE = 65_307
_JITTER_S = 0.05  # timestamps are this loose in streams that have lost nothing
_LONGEST_GAP_S = 3600  # a longer jump is a clock that was reset, as a jump back is

# Only the WAV demuxer takes this option, and a stream's format is not known until it is open.
warnings.filterwarnings("ignore", "The demuxer did not use these options: {'ignore_length': '.'}")


def decode_with_ffmpeg(
    file: BinaryIO, limits: Limits, skip_s: float, *, is_wav: bool, ignore_length: bool
) -> Iterator[Block | Notice]:
    # If it could seek, it would search all the audio past an understated end for tags, eight bytes at a time.
    readable = _without_seeking(file.read) if ignore_length else file
    with _open(readable, {"ignore_length": str(int(ignore_length))}, is_wav=is_wav) as (container, stream):
        stated_s = float((stream.duration or 0) * (stream.time_base or 0))
        form = container.format.name.split(",")[0]
        limits.check_duration(stated_s if form in _STATE_THEIR_LENGTH else 0)
        skip_s = min(skip_s, stated_s) if form == "flac" and not stream.start_time else 0
        if skip_s:
            with suppress(av.FFmpegError):
                container.seek(int(skip_s * av.time_base))
        covered_s = yield from _decode_track(container, stream, BLOCK_SAMPLES, skip_s)
        if _ends_early(file, form, stated_s - covered_s):
            message = f"The file is cut short, at {covered_s:.2f} s. What is there was scored."
            yield Notice(code="truncated", message=message)


def decode_stream(read: Callable[[int], bytes]) -> Iterator[Block | Notice]:
    """Audio that is still arriving, in small blocks and with little time spent on finding its format."""
    options = {"ignore_length": "1", "probesize": "32768", "analyzeduration": "500000"}
    files = JoinedStream(read)
    while True:
        with _open(_without_seeking(files.read), options, is_wav=False) as (container, stream):
            yield from _decode_track(container, stream, _LIVE_BLOCK_SAMPLES)
        if not files.next_file():
            return


def _without_seeking(read: Callable[[int], bytes]) -> BinaryIO:
    return cast("BinaryIO", SimpleNamespace(read=read))


@contextmanager
def _open(file: BinaryIO, options: dict[str, str], *, is_wav: bool) -> Iterator[tuple[InputContainer, av.AudioStream]]:
    options |= {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    try:
        container = av.open(file, "r", container_options=options, **_LENIENT_TAGS)
    except (av.FFmpegError, OSError, OverflowError) as error:
        cause = "The WAV header is damaged or cut short" if is_wav else "The file is not audio that we can read"
        remedy = "Send a whole WAV, FLAC, AIFF, MP3, AAC, Ogg or WebM file. Raw samples need a header."
        raise FormatError("unsupported_format", f"{cause}. {remedy}") from error
    with container:
        stream = next(iter(container.streams.audio), None)
        if stream is None or stream.codec_context is None:
            raise FormatError("unsupported_format", "The file has no audio track that we can read. Send one that has.")
        yield container, stream


def _decode_track(
    container: InputContainer, stream: av.AudioStream, block_samples: int, skip_s: float = 0
) -> Generator[Block | Notice, None, float]:
    """Returns the seconds covered. Timestamps tell where audio was lost."""
    if (tracks := len(container.streams.audio)) > 1:
        message = f"Only the first of {tracks} audio tracks was scored. Save each other one as a file to score it."
        yield Notice(code="other_tracks", message=message)
    stream.codec_context.options = {"err_detect": "crccheck+explode"}
    stream.codec_context.thread_count = 1
    alike: list[av.AudioFrame] = []
    held_form = None
    held_samples = 0
    damaged = False
    origin_s = 0.0 if skip_s else None  # the timestamp of the first sample
    covered_s = 0.0
    for frame in _frames(container, stream):
        if frame is None:
            damaged = True
            continue
        time_s = frame.time
        rate = frame.sample_rate
        channels = frame.layout.nb_channels
        gap_s = 0.0
        if time_s is not None:
            if origin_s is None or not -_JITTER_S < time_s - origin_s - covered_s < _LONGEST_GAP_S + skip_s:
                origin_s = time_s - covered_s
            gap_s = time_s - origin_s - covered_s
        form = (rate, channels, frame.format.name)
        if form != held_form or gap_s > _JITTER_S or held_samples >= block_samples:
            yield from _joined(alike)
            alike = []
            held_form = form
            held_samples = 0
        if gap_s > (_JITTER_S if covered_s else 0):
            yield Block.gap(channels, round(gap_s * rate), rate)
            covered_s += gap_s
        alike.append(frame)
        held_samples += frame.samples * channels
        covered_s += frame.samples / rate
    yield from _joined(alike)
    if damaged and not covered_s:
        raise FormatError(
            "unsupported_format", "None of the audio can be decoded. Copy the file again, or convert it to WAV."
        )
    if damaged:
        yield Notice(code="damaged", message="Part of the file could not be decoded. The rest was scored.")
    return covered_s


def _frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame | None]:
    """Every frame that decodes, and None for each error."""
    try:
        for packet in container.demux(stream):
            try:
                yield from (frame for frame in stream.decode(packet) if frame.samples and frame.sample_rate)
            except av.FFmpegError:
                if not bytes(packet).startswith((b"ID3", b"TAG")):  # the tags between joined MP3 files
                    yield None
    except (av.FFmpegError, IndexError):  # PyAV's IndexError is for a stream that begins midway
        yield None


def _ends_early(file: BinaryIO, form: str, lacking_s: float) -> bool:
    if form == "ogg":  # its last page must be whole, and flagged as the last
        file.seek(max(0, file.seek(0, io.SEEK_END) - _LONGEST_OGG_PAGE))
        page = file.read().rpartition(b"OggS\0")[2].ljust(22, b"\0")
        return not page[0] & 4 or len(page) < 22 + page[21] + sum(page[22 : 22 + page[21]])
    if form == "mp3":  # without a length header, its length is FFmpeg's guess
        file.seek(0)
        return lacking_s > _LENGTH_SLACK_S and bool(re.search(rb"\0{9}(Xing|Info)\0\0\0", file.read(2**20)))
    return lacking_s > _LENGTH_SLACK_S and form in _STATE_THEIR_LENGTH - _CHECKED_AS_CONTAINERS


def _joined(frames: list[av.AudioFrame]) -> Iterator[Block]:
    if frames:
        first = frames[0]
        samples = np.concatenate([frame.to_ndarray() for frame in frames], axis=1)
        if not first.format.is_planar:
            samples = samples.reshape(-1, first.layout.nb_channels).T
        yield Block(to_full_scale(samples), first.sample_rate)
