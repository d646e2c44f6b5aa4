"""Brings checked blocks to one sample rate, with NaN for whatever is not sound."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import soxr

from earbone.audio.blocks import LARGEST_PIECE_SAMPLES, is_missing, missing
from earbone.audio.check import CheckedBlock, Span
from earbone.audio.decimate import Decimator
from earbone.parts import Floats

_MISSING_PIECE_FRAMES = 2**15


def resample(blocks: Iterable[CheckedBlock], sample_rate: int, *, decimate: bool = False) -> Iterator[Floats]:
    """Pieces (channels, samples). If the format changes midway, a channel that has ended goes on as NaN.

    With `decimate`, a whole multiple of the rate takes a short filter in place of soxr.
    """
    widest = 0
    for (own_rate, channels), alike in groupby(blocks, lambda block: (block.sample_rate, len(block.samples))):
        widest = max(widest, channels)
        for piece in _Resampler(own_rate, sample_rate, channels, decimate=decimate).pieces(alike):
            if channels < widest and is_missing(piece):
                piece = missing(widest, piece.shape[1])
            elif channels < widest:
                piece = np.pad(piece, ((0, widest - channels), (0, 0)), constant_values=np.nan)
            yield piece


class _Resampler:
    """Each channel by itself. The NaN is put in afterwards, as one would spread through the filter."""

    def __init__(self, rate_in: int, rate_out: int, channels: int, *, decimate: bool) -> None:
        self._ratio = rate_out / rate_in
        self._channels = channels
        self._streams: list[Decimator | soxr.ResampleStream] = []
        if decimate and rate_in > rate_out and rate_in % rate_out == 0:
            self._streams = [Decimator(rate_in // rate_out) for _ in range(channels)]
        elif rate_in != rate_out:
            self._streams = [soxr.ResampleStream(rate_in, rate_out, 1) for _ in range(channels)]
        self._frames_in = 0
        self._frames_out = 0
        self._unusable: list[Span] = []
        """In frames of the output, which lags the input."""
        self._skips = deque[tuple[int, int]]()
        """The frame of the output at which each skipped stretch belongs, and its frames."""
        self._skipped_in = 0

    def pieces(self, blocks: Iterable[CheckedBlock]) -> Iterator[Floats]:
        most_frames = max(1, int(LARGEST_PIECE_SAMPLES / self._channels / self._ratio))  # upsampling makes a block grow
        for block in blocks:
            for channel, start, end in block.unusable:
                self._unusable.append(Span(channel, self._output_frame(start), self._output_frame(end)))
            self._frames_in += block.samples.shape[1]
            for start in range(0, block.samples.shape[1], most_frames):
                yield from self._with_skips(self._push(block.samples[:, start : start + most_frames], last=False))
            if block.skipped:
                before = round(self._skipped_in * self._ratio)
                self._skipped_in += block.skipped
                self._skips.append((self._output_frame(0), round(self._skipped_in * self._ratio) - before))
        if self._streams:
            yield from self._with_skips(self._push(np.empty((self._channels, 0), np.float32), last=True))

    def _with_skips(self, samples: Floats) -> Iterator[Floats]:
        """For the output that has just been made."""
        while self._skips and self._skips[0][0] <= self._frames_out:
            frame, count = self._skips.popleft()
            cut = samples.shape[1] - (self._frames_out - frame)
            yield samples[:, :cut]
            for done in range(0, count, _MISSING_PIECE_FRAMES):
                yield missing(self._channels, min(_MISSING_PIECE_FRAMES, count - done))
            samples = samples[:, cut:]
        yield samples

    def _output_frame(self, frame_in_block: int) -> int:
        return round((self._frames_in + frame_in_block) * self._ratio)

    def _push(self, samples: Floats, *, last: bool) -> Floats:
        if self._streams:
            pairs = zip(self._streams, samples, strict=True)
            samples = np.stack([stream.resample_chunk(channel, last) for stream, channel in pairs])
        first = self._frames_out
        self._frames_out += samples.shape[1]
        for channel, start, end in self._unusable:
            samples[channel, max(0, start - first) : max(0, end - first)] = np.nan
        self._unusable = [span for span in self._unusable if span.end > self._frames_out]
        return samples
