"""What every front end and encoder has."""

import numpy as np

from earbone.parts import Context, Floats, Part

AUDIO = "audio"


class Stage(Part):
    source: str
    """The front end that it reads, or "audio"."""

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source,)

    @property
    def context(self) -> Context | None:
        """None if it takes a window as a whole, so that windows cannot share its work."""
        return None


def present(channel: Floats) -> Floats:
    """One channel's frames (frames, bins) or samples (samples,), without the missing ones."""
    if channel.ndim == 2:
        return np.asarray(channel[~np.isnan(channel)])
    return np.asarray(channel[~np.isnan(channel[..., 0])])


def repeated(rows: Floats, count: int) -> Floats:
    """Repeated or clipped to this many rows."""
    return np.resize(rows, (count, *rows.shape[1:]))


def ragged(channels: list[Floats]) -> Floats:
    """Each channel's (frames, bins) as (channels, 1, frames, bins), with NaN after the shorter ones."""
    longest = max(1, *map(len, channels))
    frames = np.full((len(channels), 1, longest, channels[0].shape[1]), np.nan, np.float32)
    for place, channel in zip(frames, channels, strict=True):
        place[0, : len(channel)] = channel
    return frames


def at_unit_power(audio: Floats) -> Floats:
    """Each channel of (channels, seconds, samples) with zero mean and unit variance."""
    levelled = np.full_like(audio, np.nan)
    for place, channel in zip(levelled, audio, strict=True):
        if len(sound := present(channel)):
            place[:] = (channel - sound.mean()) / (sound.std() + np.finfo(np.float32).tiny)
    return levelled
