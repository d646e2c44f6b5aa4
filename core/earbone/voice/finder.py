"""Which frames are voice, and which to keep around it."""

import numpy as np
from pydantic import Field

from earbone.parts import Floats, Part
from earbone.voice.frames import FRAME_S, Mask, loud_level_db, runs
from earbone.voice.learned import LearnedVoice
from earbone.voice.silero import Silero, SileroState

_ENVELOPE_STEP = 8  # samples
_BASS_BAND = np.pad(np.hanning(7) / 3, 17) - np.hanning(41) / 20  # about 50 to 330 Hz, at the envelope's rate


class VoiceFinder(Part):
    silero: Silero
    learned: LearnedVoice | None = None
    level_db: float = -24.0
    """The loud parts are brought to this for Silero, so that the recording's level has no say."""
    lowest_probability: float = 0.15
    sustained_probability: float = 0.6
    sustained_s: float = 0.25
    """Voice is a run of frames above the lowest probability, with the sustained one as its mean for this long."""
    range_db: float = 35.0
    """What lies this far under the loud parts of the voice, on any channel, is the room."""
    longest_pause_s: float = Field(0.75, ge=0, le=10)
    """A pause up to this long is part of speaking, and is kept."""
    margin_s: float = 0.1

    def probabilities(self, frames: Floats, levels: Floats, state: SileroState | None) -> tuple[Floats, SileroState]:
        """Of voice in each of one channel's (frames, samples), and Silero's state to go on from."""
        gain = 10 ** ((self.level_db - loud_level_db(levels)) / 20)
        probabilities, state = self.silero(_with_bass(frames * np.float32(gain)).clip(-1, 1), state)
        if self.learned:
            probabilities[self.learned(frames)] = 1
        return probabilities, state

    def voiced(self, probabilities: Floats, levels: Floats) -> Mask:
        """Of (channels, frames)."""
        voiced = np.zeros(probabilities.shape, bool)
        span = round(self.sustained_s / FRAME_S)
        for mask, own in zip(voiced, probabilities, strict=True):
            for start, end in runs(own > self.lowest_probability):
                means = np.convolve(own[start:end], np.full(span, 1 / span))
                mask[start:end] = means.max() > self.sustained_probability
        if voiced.any():
            voiced &= levels > loud_level_db(levels[voiced]) - self.range_db
        return voiced

    def kept(self, voiced: Mask) -> Mask:
        """The voice of (channels, frames) with its short pauses, and a margin on each side."""
        margin = round(self.margin_s / FRAME_S)
        kept = np.zeros_like(voiced)
        for mask, own in zip(kept, voiced, strict=True):
            previous_end = None
            for start, end in runs(own):
                if previous_end is not None and (start - previous_end) * FRAME_S <= self.longest_pause_s:
                    mask[previous_end:start] = True
                mask[max(0, start - margin) : end + margin] = True
                previous_end = end
        return kept


def _with_bass(frames: Floats) -> Floats:
    """Silero misses soft voices whose pitch a telephone has cut off. Their envelope still beats at that pitch."""
    envelope = np.abs(frames).reshape(-1, _ENVELOPE_STEP).mean(axis=1)
    bass = np.convolve(envelope, _BASS_BAND, "same")
    places = (np.arange(frames.size) + 0.5) / _ENVELOPE_STEP - 0.5
    return np.asarray(frames + np.interp(places, np.arange(len(bass)), bass).reshape(frames.shape), np.float32)
