"""Gathers what a scan keeps, as the windows are scored."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from earbone.detection.events import find_events
from earbone.detection.track import Track
from earbone.parts import Floats
from earbone.result import AudioSummary, Notice
from earbone.scans.acoustics import levels_db, sounds_in
from earbone.scans.file_scores import SOUND_TYPE, FileScores, window_type
from earbone.scoring.windows import ScoredWindows
from earbone.target import EventTarget

_LOWEST_PEAK = 0.5  # so that the threshold can come down to this without a new scan
_BACKGROUND_AROUND_S = 3


class Recorder:
    """Its times count from the first window that it is given."""

    def __init__(self, target: EventTarget) -> None:
        thresholds = target.class_thresholds.items()
        self._target = target.with_threshold({label: min(own, _LOWEST_PEAK) for label, own in thresholds})
        self.count = 0
        self._origin_s = 0
        self._windows: list[NDArray[np.void]] = []
        self._levels_db: list[Floats] = []
        self._peaks: list[int] = []
        self._embeddings: list[NDArray[np.float16]] = []
        self._sounds = [np.empty(0, SOUND_TYPE)]

    def add(self, scored: ScoredWindows) -> None:
        track = scored.track(self._target)
        if not len(track):
            return
        if not self.count:
            self._origin_s = int(track.start_s[0])
        outputs = self._target.outputs
        for window, column in np.argwhere(self._is_peak(track)).tolist():
            self._peaks.append((self.count + window) * outputs + column)
            channel = track.channels.item(window, column)
            self._embeddings.append(scored.embeddings[channel - 1][window].astype(np.float16))
        windows = np.empty(len(track), window_type(outputs))
        windows["score"] = track.scores
        windows["channel"] = track.channels
        windows["analysed_s"] = scored.analysed_s.max(axis=0)
        self._windows.append(windows)
        self._levels_db.append(levels_db(scored.run.audio)[track.start_s.astype(int) - scored.run.audio_start_s])
        self._sounds += self._sounds_of(scored, track)
        self.count += len(track)

    def scores(self, notices: list[Notice], audio: AudioSummary) -> FileScores:
        sounds = np.concatenate(self._sounds)
        return FileScores(
            notices=notices,
            audio=audio,
            windows=np.concatenate(self._windows),
            peaks=np.array(self._peaks, np.int32),
            embeddings=np.array(self._embeddings, np.float16),
            levels_db=np.concatenate(self._levels_db).astype(np.float16),
            sounds=sounds[sounds["second"].argsort(kind="stable")],
        )

    def _is_peak(self, track: Track) -> NDArray[np.bool_]:
        """(windows, classes): the scores that reach their threshold, and that neither neighbour passes."""
        padded = np.pad(np.nan_to_num(track.scores), ((1, 1), (0, 0)))
        neighbours = np.maximum(padded[:-2], padded[2:])
        return np.asarray(self._target.present(track.scores) & (track.scores >= neighbours))

    def _sounds_of(self, scored: ScoredWindows, track: Track) -> Iterator[NDArray[np.void]]:
        run = scored.run
        for event in find_events(track, self._target):
            first = int(event.start_s) - run.audio_start_s
            end = int(np.ceil(event.end_s)) - run.audio_start_s
            before = max(0, first - _BACKGROUND_AROUND_S)
            audio = run.audio[event.channel - 1, before : end + _BACKGROUND_AROUND_S]
            sounds = sounds_in(audio, range(first - before, end - before))
            sounds["second"] += before + run.audio_start_s - self._origin_s
            sounds["channel"] = event.channel
            yield sounds
