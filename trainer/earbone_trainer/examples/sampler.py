"""Draws training examples."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from earbone.grid import Grid
from earbone.parts import Floats
from earbone.target import Classes, Target
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.examples import effects, generated
from earbone_trainer.examples.augmentation import Augmentation
from earbone_trainer.examples.generated import log_uniform

Focus = dict[str, Floats]
"""By a clip's digest, how likely each (live channel, window) is to hold what its label names."""

_NEGATIVE, _POSITIVE = 0, 1
_PAPER_MIX_WEIGHT = 0.5
_TRIMMED_S = (0.5, 1.6)
_BACKGROUND_S = 30  # the part of a clip that its background is measured on


def _weighted_index(rng: Generator, cumulative: Floats) -> int:
    return int(np.searchsorted(cumulative, rng.random() * float(cumulative[-1])))


def draw_seeds(rng: Generator, count: int) -> NDArray[np.int64]:
    return rng.integers(2**63, size=count)


class _Draw(Generator):
    """One example's chances, and the channel of an array that it is to come from."""

    def __init__(self, seed: int, channel: int | None) -> None:
        super().__init__(np.random.PCG64(seed))
        self.channel = channel


class _Pool:
    """Clips, of which those in large groups are drawn less often, so that no group dominates."""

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
        self._grid, self._chances = grid, augmentation
        self._length = grid.window_s * grid.sample_rate
        if isinstance(target, Classes):
            classes = range(len(target.labels))
            self._pools = [_Pool([clip for clip in clips if clip.target == index]) for index in classes]
        else:
            self._pools = [_Pool(clips)]
        self._background = lru_cache(2**16)(self._measure_background)

    def batch(self, seeds: NDArray[np.int64], channels: Sequence[int] | None = None) -> tuple[Floats, Floats]:
        """An example for each seed: audio (examples, seconds, samples), and targets.

        An example is one channel at random. With `channels` it is a row for each of those, augmented alike.
        """
        slots: Sequence[int | None] = channels or [None]
        drawn = [self._draw(_Draw(seed, slot)) for seed in seeds for slot in slots]
        audio = np.full((len(drawn), max(len(samples) for samples, _ in drawn)), np.nan, np.float32)
        for row, (samples, _) in zip(audio, drawn, strict=True):
            row[: len(samples)] = samples
        return self._grid.into_seconds(audio), np.array([target for _, target in drawn[:: len(slots)]], np.float32)

    def _draw(self, rng: _Draw) -> tuple[Floats, float]:
        chances, kind = self._chances, int(rng.integers(len(self._pools)))
        bury, made_up = rng.random() < chances.bury, rng.random() if kind == _NEGATIVE else 1
        target = float(kind)
        if made_up < chances.background_negatives:
            samples = self._steady_noise(rng)
        elif made_up < chances.background_negatives + chances.nuisance_negatives:
            noise = generated.coloured_noise(rng, self._length)
            samples = effects.mixed(self._nuisance(rng), noise, log_uniform(rng, 0.003, 2))
        else:
            clip = self._pools[kind].pick(rng)
            extend = rng.random() < chances.extend
            samples, target = self._excerpt(rng, clip, extend=extend, whiten=bury), clip.target
        samples = self._recorded(rng, self._mixed(rng, samples, kind, bury=bury))
        if rng.random() < chances.trim:
            samples = effects.trimmed(samples, int(rng.uniform(*_TRIMMED_S) * self._grid.sample_rate))
        return samples, target

    def _mixed(self, rng: _Draw, samples: Floats, kind: int, *, bury: bool) -> Floats:
        chances = self._chances

        def other(kind: int) -> Floats:
            return self._excerpt(rng, self._pools[kind].pick(rng), extend=chances.extend > 0, whiten=bury)

        with_negative = chances.mix_positive_negative if kind == _POSITIVE else chances.mix_negative_negative
        if kind == _POSITIVE and rng.random() < chances.mix_positive_positive:
            samples = effects.mixed(samples, other(_POSITIVE), rng.uniform(0, _PAPER_MIX_WEIGHT))
        if bury:
            noise = other(_NEGATIVE) if rng.random() < 0.6 else rng.standard_normal(len(samples), np.float32)
            samples = effects.mixed(samples, noise, log_uniform(rng, 0.2, 1.5))
        elif rng.random() < with_negative:
            samples = effects.mixed(samples, other(_NEGATIVE), rng.uniform(0, _PAPER_MIX_WEIGHT))
        if rng.random() < chances.add_nuisance:
            samples = effects.mixed(samples, self._nuisance(rng), log_uniform(rng, 0.03, 0.5))
        return samples

    def _recorded(self, rng: Generator, samples: Floats) -> Floats:
        chances, bins = self._chances, self._length // 2 + 1
        if rng.random() < chances.denoise:
            samples = effects.denoised(rng, samples)
        responses = []
        if rng.random() < chances.equalise:
            responses.append(effects.equaliser(rng, bins))
        if rng.random() < chances.reverberate:
            responses.append(effects.reverberation(rng, self._length, self._grid.sample_rate))
        if rng.random() < chances.narrow_band:
            responses.append(effects.low_pass(rng, bins, rng.choice([0.5, rng.uniform(0.45, 1)])))
        return effects.filtered(samples, np.prod(responses, axis=0), self._length) if responses else samples

    def _excerpt(self, rng: _Draw, clip: Clip, *, extend: bool, whiten: bool) -> Floats:
        """A window's worth of one channel at a random speed, or less if the clip is short."""
        speed = rng.choice(self._chances.speeds)
        length = int(self._length * speed)
        channel, samples = self._cut(rng, clip, length)
        if extend and len(samples) < length:
            samples = effects.extended(rng, samples, self._background(clip, channel), length)
        if whiten:
            samples = effects.whitened(samples, self._background(clip, channel))
        return effects.at_speed(samples, speed)[: self._length]

    def _cut(self, rng: _Draw, clip: Clip, length: int) -> tuple[int, Floats]:
        spare = max(0, clip.frames - length)
        live, start = int(rng.integers(len(clip.live_channels))), int(rng.integers(spare + 1))
        if (focus := self.focus.get(clip.digest)) is not None:
            live, window = divmod(_weighted_index(rng, focus.cumsum()), focus.shape[1])
            start_s = (window + rng.uniform(-0.5, 0.5)) * self._grid.step_s
            start = int(np.clip(start_s * clip.sample_rate, 0, spare))
        channel = clip.live_channels[live if rng.channel is None else rng.channel % len(clip.live_channels)]
        samples = _sound_only(clip.read(start, length)[channel])
        if len(samples) < min(length, clip.frames) / 2:  # mostly silence here, so close up the whole clip
            sound = np.concatenate([_sound_only(piece[channel]) for piece in clip.pieces()])
            samples = sound[rng.integers(max(0, len(sound) - length) + 1) :][:length]
        return channel, samples

    def _steady_noise(self, rng: Generator) -> Floats:
        if rng.random() < 0.3:
            return generated.coloured_noise(rng, self._length)
        clip = self._pools[_POSITIVE].pick(rng)
        return generated.shaped_noise(rng, self._background(clip, clip.live_channels[0]), self._length)

    def _nuisance(self, rng: Generator) -> Floats:
        return generated.nuisance(rng, self._length, self._grid.sample_rate)

    @staticmethod
    def _measure_background(clip: Clip, channel: int) -> Floats:
        return effects.steady_spectrum(_sound_only(clip.read(0, _BACKGROUND_S * clip.sample_rate)[channel]))


def _sound_only(samples: Floats) -> Floats:
    """Without missing stretches or a DC offset."""
    sound = samples[~np.isnan(samples)]
    if len(sound):
        sound -= sound.mean()
    return sound
