"""The settings of augmentation. Each is the chance that an example gets it."""

from typing import Annotated

from pydantic import Field

from earbone.parts import Part

Chance = Annotated[float, Field(ge=0, le=1)]


class Augmentation(Part):
    # The 2019 paper's four (its section 3.2).
    mix_positive_negative: Chance = 0
    mix_positive_positive: Chance = 0
    mix_negative_negative: Chance = 0
    speeds: tuple[Annotated[float, Field(ge=0.25, le=4)], ...] = Field((1.0,), min_length=1)

    overlap: Chance = 0
    """A positive of any class is added to a positive, at about the same level."""

    # These treat every class alike, so that the recorder says nothing about the label.
    extend: Chance = 0
    """A short clip is placed in more of its own background."""
    repeat: Chance = 0
    """A short clip is repeated, to any length up to a window's, so that its length says nothing."""
    bury: Chance = 0
    """It is made faint in a window of noise, mostly that of a steady negative."""
    buried_prominence_db: tuple[float, float] = (2, 22)
    """The range of how far the strongest parts of its spectrogram then rise above that noise."""
    denoise: Chance = 0
    equalise: Chance = 0
    reverberate: Chance = 0
    room: Chance = 0
    """Stronger echoes, as indoors."""
    narrow_band: Chance = 0
    """Cut off as a lower sample rate would, often at half the band."""
    add_nuisance: Chance = 0
    add_noise: Chance = 0
    """A room's noise, at 5 to 35 dB under the sound."""
    telephone: Chance = 0
    codec: Chance = 0
    trim: Chance = 0
    """Only the second or so that stands out is kept, as when a call is cut out for a catalogue."""

    # Shares of the negatives that are made up.
    background_negatives: Chance = 0
    """Steady noise, mostly with the spectrum of a positive's background."""
    nuisance_negatives: Chance = 0
    """Tones, pings, knocks, gusts and voice-like sounds."""

    machinery: Chance = 0
    """A nuisance, added or alone, is a recorder's whine, a motor, a modem, a singing propeller or a passing boat."""

    @property
    def is_active(self) -> bool:
        return self.model_dump() != Augmentation().model_dump()

    @property
    def needs_negatives(self) -> bool:
        mixes = (self.mix_positive_negative, self.mix_positive_positive, self.mix_negative_negative)
        return any((*mixes, self.overlap, self.bury, self.background_negatives, self.nuisance_negatives))
