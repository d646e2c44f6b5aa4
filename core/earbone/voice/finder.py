"""Which frames are voice, and which to keep around it."""

import numpy as np
from pydantic import Field

from earbone.parts import Floats, Part
from earbone.voice.frames import FRAME_S, Mask, loud_level_db, runs
from earbone.voice.learned import LearnedVoice
from earbone.voice.silero import Silero, SileroState


class VoiceFinder(Part):
    silero: Silero
    learned: LearnedVoice | None = None
    level_db: float = -24.0
    """The loud parts are brought to this for Silero, so that the recording's level has no say."""
    lowest_probability: float = 0.15
    peak_probability: float = 0.7
    shortest_s: float = 0.125
    """Voice is a run of frames above the lowest probability that lasts this long, and reaches the peak."""
    range_db: float = 35.0
    """What lies this far under the loud parts of the voice, on any channel, is the room."""
    longest_pause_s: float = Field(0.75, ge=0, le=10)
    """A pause up to this long is part of speaking, and is kept."""
    margin_s: float = 0.1

    def probabilities(self, frames: Floats, levels: Floats, state: SileroState | None) -> tuple[Floats, SileroState]:
        """Of voice in each of one channel's (frames, samples), and Silero's state to go on from."""
        gain = 10 ** ((self.level_db - loud_level_db(levels)) / 20)
        probabilities, state = self.silero((frames * np.float32(gain)).clip(-1, 1), state)
        if self.learned:
            probabilities[self.learned(frames)] = 1
        return probabilities, state

    def voiced(self, probabilities: Floats, levels: Floats) -> Mask:
        """Of (channels, frames)."""
        voiced = np.zeros(probabilities.shape, bool)
        for mask, own in zip(voiced, probabilities, strict=True):
            for start, end in runs(own > self.lowest_probability):
                is_long = (end - start) * FRAME_S >= self.shortest_s
                mask[start:end] = is_long and own[start:end].max() > self.peak_probability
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
