"""Finds what is wrong with a recording, cell by cell, and says so."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from earbone.errors import AudioError
from earbone.grid import SHORTEST_S
from earbone.parts import Floats
from earbone.result import AudioSummary, Notice

# Between these amplitudes float32 holds a spectrum, and the level has no effect on a score.
_QUIETEST, _LOUDEST = 1e-12, 1e12

_FAULTS = {  # code: what it says, and the seconds of it that are worth a notice
    "unreadable": ("is missing or unreadable, and was not analysed", 0.0),
    "silence": ("is digital silence, and was not analysed", SHORTEST_S),
    "clipping": ("is clipped, which can change scores", SHORTEST_S),
    "garbled": ("is like random bytes. Check its bit depth, its byte order and the disk", SHORTEST_S),
}
_FULL_SCALE = 0.98
_LEAST_RANDOM_POWER = 0.09  # 24-bit samples that are read as 16-bit ones have 0.11 or more
_MOST_RANDOM_CORRELATION = 0.25
_LITTLE_SPEECH_S = 1.0
_LOW_SNR_DB = 10


@dataclass(frozen=True)
class Speech:
    seconds: float
    """With its short pauses."""
    snr_db: float | None


@dataclass
class _Tally:
    first_s: float
    seconds: float = 0.0


def _is_loud_and_white(samples: Floats, edges: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each cell. No water or voice is, and a tone is correlated over one sample or over two."""
    with np.errstate(invalid="ignore", over="ignore"):
        products = (samples * np.roll(samples, lag, axis=1) for lag in range(3))
        energy, *correlations = (np.add.reduceat(product, edges[:-1], axis=1) for product in products)
        is_white = np.abs(correlations).max(axis=0) < _MOST_RANDOM_CORRELATION * energy
    return np.asarray(is_white & (energy > _LEAST_RANDOM_POWER * np.diff(edges)))


class Health:
    """What has been found in one recording so far."""

    def __init__(self) -> None:
        self.duration_s = 0.0
        self.reported: list[Notice] = []
        """What the decoder saw."""
        self.speech: Speech | None = None
        """Only if the voice was looked for."""
        self._analysed_s = 0.0
        self._rates: dict[int, None] = {}
        self._channels = 0
        self._alive: set[int] = set()
        self._faults: dict[str, dict[int, _Tally]] = defaultdict(dict)

    def inspect(self, samples: Floats, edges: NDArray[np.int64], sample_rate: int) -> NDArray[np.bool_]:
        """Which cells of (channels, frames), between these edges, hold sound: (channels, cells)."""
        highest = np.maximum.reduceat(samples, edges[:-1], axis=1)
        lowest = np.minimum.reduceat(samples, edges[:-1], axis=1)
        peak = np.maximum(highest, -lowest)
        readable = peak < _LOUDEST
        with np.errstate(invalid="ignore", over="ignore"):
            usable = readable & (highest - lowest > _QUIETEST)
        clipped = usable & (peak > _FULL_SCALE) & (peak <= 1)
        garbled = clipped & (np.minimum(highest, -lowest) > _FULL_SCALE)
        if clipped.any():
            flat = np.zeros(samples.shape, bool)
            flat[:, 1:] = (samples[:, 1:] == samples[:, :-1]) & (np.abs(samples[:, 1:]) > _FULL_SCALE)
            clipped &= np.add.reduceat(flat, edges[:-1], axis=1, dtype=np.int32) > 1
            garbled &= ~clipped
        if garbled.any():
            garbled &= _is_loud_and_white(samples, edges)

        times_s = self.duration_s + edges / sample_rate
        if clipped.any() or garbled.any() or not usable.all():
            self._tally(times_s, unreadable=~readable, silence=readable & ~usable, clipping=clipped, garbled=garbled)
        self._analysed_s += int(np.diff(edges)[usable.any(axis=0)].sum()) / sample_rate
        self.duration_s = float(times_s[-1])
        self._alive.update(np.flatnonzero(usable.any(axis=1)).tolist())
        self._channels = max(self._channels, len(samples))
        self._rates[sample_rate] = None
        return usable

    def pass_gap(self, channels: int, duration_s: float) -> None:
        """More of a gap whose start has been inspected."""
        for channel in range(channels):
            self._faults["unreadable"][channel].seconds += duration_s
        self.duration_s += duration_s

    def _tally(self, times_s: NDArray[np.floating], **faults: NDArray[np.bool_]) -> None:
        for code, cells in faults.items():
            for channel in np.flatnonzero(cells.any(axis=1)).tolist():
                tally = self._faults[code].setdefault(channel, _Tally(times_s[cells[channel].argmax()]))
                tally.seconds += np.diff(times_s)[cells[channel]].sum()

    @property
    def live_channels(self) -> int:
        return len(self._alive)

    def summary(self) -> AudioSummary:
        return AudioSummary(
            duration_s=round(self.duration_s, 3),
            analysed_s=round(self._analysed_s, 3),
            speech_s=round(self.speech.seconds, 3) if self.speech else None,
            sample_rate=next(iter(self._rates)),
            channels=self._channels,
        )

    def notices(self, band_hz: float) -> list[Notice]:
        notices = list(self.reported)
        for channel in sorted(set(range(self._channels)) - self._alive):
            state = "silent" if channel in self._faults["silence"] else "unreadable"
            message = f"Channel {channel + 1} is {state} and was left out."
            notices.append(Notice(code="dead_channel", message=message))
        for code, (phrase, least_s) in _FAULTS.items():
            alike = defaultdict(list)
            for channel, tally in sorted(self._faults[code].items()):
                if channel in self._alive and tally.seconds >= least_s:
                    alike[round(tally.seconds, 2), round(tally.first_s, 2)].append(str(channel + 1))
            for (seconds, first_s), channels in alike.items():
                where = "the audio" if len(channels) == self._channels else f"channel {', '.join(channels)}"
                message = f"{seconds:.2f} s of {where}, first at {first_s:.2f} s, {phrase}."
                notices.append(Notice(code=code, message=message))
        if (rate := min(self._rates)) < 2 * band_hz:
            cause = f"Audio sampled at {rate} Hz stops at {rate / 2:g} Hz"
            message = f"{cause}, but the model listens up to {band_hz:g} Hz. Scores are less reliable."
            notices.append(Notice(code="low_sample_rate", message=message))
        return notices + self._speech_notices()

    def _speech_notices(self) -> list[Notice]:
        if self.speech is None:
            return []
        notices = []
        if self.speech.seconds < _LITTLE_SPEECH_S:
            message = f"There is only {self.speech.seconds:.1f} s of speech, which is too little to trust the score."
            notices.append(Notice(code="little_speech", message=message))
        if self.speech.snr_db is not None and self.speech.snr_db < _LOW_SNR_DB:
            cause = f"The speech is only about {self.speech.snr_db:.0f} dB above the noise"
            notices.append(Notice(code="noisy", message=f"{cause}, which is too little to trust the score."))
        return notices

    def refusal(self) -> AudioError:
        """Why no window could be scored."""
        error = self._cause()
        error.duration_s = self.duration_s
        return error

    def _cause(self) -> AudioError:
        if self.duration_s < SHORTEST_S:
            cause = f"The audio lasts {self.duration_s:.3f} s; the shortest that can be scored is {SHORTEST_S} s."
            return AudioError("too_short", f"{cause} Check that the file is whole, or send a longer clip.")
        if self.speech and self._analysed_s >= SHORTEST_S:
            cause = f"No voice was found in {self._analysed_s:.1f} s of sound."
            return AudioError("no_speech", f"{cause} Record again, nearer the microphone or somewhere quieter.")
        state = "unreadable (damaged, NaN or infinite)" if self._faults["unreadable"] else "digital silence"
        message = f"There is nothing to analyse: the audio is {state}. Check the recorder or the export."
        return AudioError("nothing_to_analyse", message)
