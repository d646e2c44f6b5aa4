"""Draws training examples."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.random import Generator
from numpy.typing import NDArray

from earbone.grid import Grid
from earbone.parts import Floats
from earbone.target import Target
from earbone_trainer.augmentation import burial, effects, generated
from earbone_trainer.augmentation.generated import log_uniform
from earbone_trainer.augmentation.machinery import machinery
from earbone_trainer.corpus.clips import Clip, by_class
from earbone_trainer.recipes.augmentation import Augmentation

Focus = dict[str, Floats]
"""By a clip's digest, how likely each (live channel, window) is to hold what its label names."""

_NEGATIVE = 0  # the first pool, where a target has a negative class
_PAPER_MIX_WEIGHT = 0.5
_NOISE_SNR_DB = (5, 35)
_REAL_NOISE_SHARE = 0.7
_TRIMMED_S = (0.5, 1.6)
_TRIES_FOR_STEADY_NOISE = 12
_BACKGROUND_S = 30  # the part of a clip that its background is measured on


def _weighted_index(rng: Generator, cumulative: Floats) -> int:
    return int(np.searchsorted(cumulative, rng.random() * float(cumulative[-1])))


def draw_seeds(rng: Generator, count: int) -> NDArray[np.int64]:
    return rng.integers(2**63, size=count)


class _Example(NamedTuple):
    samples: Floats
    target: Floats

    def mixed_with(self, other: "_Example", weight: float) -> "_Example":
        """A class is present if it is in either, and otherwise unknown if it is unknown in either."""
        in_either = (self.target == 1) | (other.target == 1)
        target = np.where(in_either, np.float32(1), np.maximum(self.target, other.target))
        return _Example(effects.mixed(self.samples, other.samples, weight), target)


class _Draw(Generator):
    """One example's random numbers, and the channel of an array that it is to come from."""

    def __init__(self, seed: int | Sequence[int], channel: int | None) -> None:
        super().__init__(np.random.PCG64(seed))
        self.channel = channel

    def happens(self, chance: float) -> bool:
        return chance > 0 and self.random() < chance


class _Pool:
    """The clips of one class. Those in large groups are drawn less often, so that no group dominates."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        sizes = Counter(clip.group for clip in clips)
        self._clips = clips
        self._cumulative = np.cumsum([sizes[clip.group] ** -0.5 for clip in clips])

    def pick(self, rng: Generator) -> Clip:
        return self._clips[_weighted_index(rng, self._cumulative)]


class Sampler:
    """Draws every class equally often, which oversamples the rare ones."""

    def __init__(self, clips: Sequence[Clip], target: Target, grid: Grid, augmentation: Augmentation) -> None:
        self.focus: Focus = {}
        self._grid = grid
        self._chances = augmentation
        self._length = grid.window_s * grid.sample_rate
        self._nothing_present = np.zeros(target.outputs, np.float32)
        self._pools = [_Pool(members) for members in by_class(clips, target).values()] or [_Pool(clips)]
        self._background = lru_cache(2**16)(self._measure_background)
        self._is_steady = lru_cache(2**16)(self._check_steady)

    def batch(self, seeds: NDArray[np.int64], channels: Sequence[int] | None = None) -> tuple[Floats, Floats]:
        """An example for each seed: audio (examples, seconds, samples), and targets (examples, outputs).

        An example is one channel at random. With `channels` its audio has a row for each of those, augmented alike.
        """
        slots: Sequence[int | None] = channels or [None]
        drawn = [self._draw(_Draw(seed, slot)) for seed in seeds for slot in slots]
        longest = max(len(example.samples) for example in drawn)
        audio = np.full((len(drawn), longest), np.nan, np.float32)
        for row, example in zip(audio, drawn, strict=True):
            row[: len(example.samples)] = example.samples
        targets = np.stack([example.target for example in drawn[:: len(slots)]])
        return self._grid.into_seconds(audio), targets

    def augmented(self, clip: Clip, seed: Sequence[int]) -> list[Floats]:
        """A window's worth of this clip, as one piece (1, samples). No other clip is mixed in."""
        rng = _Draw(seed, None)
        example = self._excerpt(rng, clip, extend=rng.happens(self._chances.extend))
        return [self._degraded(rng, example.samples)[None].astype(np.float32)]

    def _draw(self, rng: _Draw) -> _Example:
        chances = self._chances
        pool = int(rng.integers(len(self._pools)))
        example = self._generated_negative(rng) if pool == _NEGATIVE else None
        if example is None:
            clip = self._pools[pool].pick(rng)
            example = self._excerpt(rng, clip, extend=rng.happens(chances.extend))
        bury = rng.happens(chances.bury)
        samples, target = self._mixed(rng, example, pool, with_negatives=not bury)
        samples = self._degraded(rng, samples)
        # Last, since a cut or a filter could take away all that showed of it.
        return _Example(self._buried(rng, samples) if bury else samples, target)

    def _degraded(self, rng: _Draw, samples: Floats) -> Floats:
        chances = self._chances
        rate = self._grid.sample_rate
        if rng.happens(chances.repeat):
            samples = np.resize(samples, rng.integers(len(samples), self._length + 1))
        if rng.happens(chances.add_nuisance):
            nuisance = self._kind_of_nuisance(rng)(rng, self._length, rate)
            samples = effects.mixed(samples, nuisance, log_uniform(rng, 0.03, 0.5))
        samples = self._recorded(rng, samples)
        if rng.happens(chances.add_noise):
            noise = generated.room_noise(rng, scipy.fft.next_fast_len(len(samples), real=True), rate)
            samples = effects.mixed(samples, noise, 10 ** (-rng.uniform(*_NOISE_SNR_DB) / 20))
        if rng.happens(chances.telephone):
            band = effects.telephone_band(rng, self._length // 2 + 1, rate)
            samples = effects.filtered(samples, band, self._length)
        if rng.happens(chances.codec):
            samples = effects.through_codec(rng, samples, rate)
        if rng.happens(chances.trim):
            samples = effects.trimmed(samples, int(rng.uniform(*_TRIMMED_S) * rate))
        return samples

    def _generated_negative(self, rng: _Draw) -> _Example | None:
        share = rng.random()
        if share < self._chances.background_negatives:
            return _Example(self._steady_noise(rng), self._nothing_present)
        if share < self._chances.background_negatives + self._chances.nuisance_negatives:
            samples = generated.nuisance_in_noise(
                rng, self._length, self._grid.sample_rate, self._kind_of_nuisance(rng)
            )
            return _Example(samples, self._nothing_present)
        return None

    def _mixed(self, rng: _Draw, example: _Example, pool: int, *, with_negatives: bool) -> _Example:
        chances = self._chances

        def other(pool: int) -> _Example:
            return self._excerpt(rng, self._pools[pool].pick(rng), extend=chances.extend > 0)

        is_positive = pool != _NEGATIVE
        if is_positive and rng.happens(chances.mix_positive_positive):
            example = example.mixed_with(other(pool), rng.uniform(0, _PAPER_MIX_WEIGHT))
        if is_positive and rng.happens(chances.overlap):
            example = example.mixed_with(other(self._positive_pool(rng)), log_uniform(rng, 0.5, 2))
        chance = chances.mix_positive_negative if is_positive else chances.mix_negative_negative
        if with_negatives and rng.happens(chance):
            return example.mixed_with(other(_NEGATIVE), rng.uniform(0, _PAPER_MIX_WEIGHT))
        return example

    def _buried(self, rng: _Draw, samples: Floats) -> Floats:
        """In a whole window of noise, which is real if a steady negative can be found."""
        noise = self._steady_negative(rng) if rng.happens(_REAL_NOISE_SHARE) else None
        if noise is None:
            noise = generated.coloured_noise(rng, self._length)
        start = int(rng.integers(self._length - len(samples) + 1))
        return burial.buried(samples, noise, start, rng.uniform(*self._chances.buried_prominence_db))

    def _steady_negative(self, rng: _Draw) -> Floats | None:
        for _ in range(_TRIES_FOR_STEADY_NOISE):
            clip = self._pools[_NEGATIVE].pick(rng)
            if self._is_steady(clip):
                _, samples = self._cut(rng, clip, self._length)
                return effects.tilted(rng, np.resize(samples, self._length))
        return None

    def _recorded(self, rng: _Draw, samples: Floats) -> Floats:
        """As another recorder, place or editor would have left it."""
        chances = self._chances
        bins = self._length // 2 + 1
        if rng.happens(chances.denoise):
            samples = effects.denoised(rng, samples)
        responses = []
        if rng.happens(chances.equalise):
            responses.append(effects.equaliser(rng, bins))
        if rng.happens(chances.reverberate):
            responses.append(effects.reverberation(rng, self._length, self._grid.sample_rate))
        if rng.happens(chances.room):
            responses.append(effects.room(rng, self._length, self._grid.sample_rate))
        if rng.happens(chances.narrow_band):
            responses.append(effects.low_pass(rng, bins, rng.choice([0.5, rng.uniform(0.45, 1)])))
        return effects.filtered(samples, np.prod(responses, axis=0), self._length) if responses else samples

    def _excerpt(self, rng: _Draw, clip: Clip, *, extend: bool) -> _Example:
        """A window's worth of one channel at a random speed, or less if the clip is short."""
        speed = rng.choice(self._chances.speeds)
        length = int(self._length * speed)
        channel, samples = self._cut(rng, clip, length)
        if extend and len(samples) < length:
            samples = effects.extended(rng, samples, self._background(clip, channel), length)
        return _Example(effects.at_speed(samples, speed)[: self._length], np.array(clip.target, np.float32))

    def _cut(self, rng: _Draw, clip: Clip, length: int) -> tuple[int, Floats]:
        """A channel, and up to this many of its samples."""
        spare = max(0, clip.frames - length)
        live = int(rng.integers(len(clip.live_channels)))
        start = int(rng.integers(spare + 1))
        focus = self.focus.get(clip.digest)
        if focus is not None:
            live, window = divmod(_weighted_index(rng, focus.cumsum()), focus.shape[1])
            start_s = (window + rng.uniform(-0.5, 0.5)) * self._grid.step_s
            start = int(np.clip(start_s * clip.sample_rate, 0, spare))
        if rng.channel is not None:
            live = rng.channel % len(clip.live_channels)
        channel = clip.live_channels[live]
        samples = _sound_only(clip.read(start, length)[channel])
        if len(samples) < min(length, clip.frames) / 2:  # mostly silence here, so close up the whole clip
            sound = np.concatenate([_sound_only(piece[channel]) for piece in clip.pieces()])
            start = int(rng.integers(max(0, len(sound) - length) + 1))
            samples = sound[start : start + length]
        return channel, samples

    def _positive_pool(self, rng: Generator) -> int:
        return int(rng.integers(_NEGATIVE + 1, len(self._pools)))

    def _steady_noise(self, rng: _Draw) -> Floats:
        if rng.happens(0.3):
            return generated.coloured_noise(rng, self._length)
        clip = self._pools[self._positive_pool(rng)].pick(rng)
        return generated.shaped_noise(rng, self._background(clip, clip.live_channels[0]), self._length)

    def _kind_of_nuisance(self, rng: _Draw) -> generated.Sound:
        return machinery if rng.happens(self._chances.machinery) else generated.nuisance

    def _check_steady(self, clip: Clip) -> bool:
        if clip.frames < self._length:
            return False
        start = clip.read(0, _BACKGROUND_S * clip.sample_rate)[list(clip.live_channels)]
        return all(burial.is_steady(_sound_only(channel)) for channel in start)

    @staticmethod
    def _measure_background(clip: Clip, channel: int) -> Floats:
        return effects.steady_spectrum(_sound_only(clip.read(0, _BACKGROUND_S * clip.sample_rate)[channel]))


def _sound_only(samples: Floats) -> Floats:
    """Without missing stretches or a DC offset."""
    sound = samples[~np.isnan(samples)]
    if len(sound):
        sound -= sound.mean()
    return sound
