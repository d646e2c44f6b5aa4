"""Calls at a stated signal-to-noise ratio in real background, to measure how faint a call a detector hears."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from earbone.parts import Floats
from earbone_trainer.augmentation import effects
from earbone_trainer.augmentation.burial import is_steady
from earbone_trainer.augmentation.generated import rms
from earbone_trainer.cache import Cache
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.derived import derived_clip

ABOVE_HZ = 500
"""Powers are compared above it, so that rumble does not count."""

_CALL_S = 3
_NOISE_S = 6
_LONGEST_READ_S = 60


def faint_clips(clips: Sequence[Clip], snr_db: float, cache: Cache) -> list[Clip]:
    """Each clip of a class in one of those that are steady background, and that background alone."""
    calls = [clip for clip in clips if 1 in clip.target]
    others = [clip for clip in clips if not any(clip.target) and clip.duration_s >= _CALL_S]
    noises = [clip for clip in others if is_steady(_sound_of(clip))]
    made = []
    for call, sounds in zip(calls, faint_calls(calls, noises, snr_db), strict=True) if noises else ():
        for samples, target in zip(sounds, (call.target, noises[0].target), strict=True):
            how = hashlib.sha256(samples.tobytes()).hexdigest()
            if clip := derived_clip(call, how, partial(iter, [samples[None]]), cache):
                made.append(replace(clip, target=target))
    return made


def faint_calls(calls: Sequence[Clip], noises: Sequence[Clip], snr_db: float) -> Iterator[tuple[Floats, Floats]]:
    """For each call, its loudest 3 s in the middle of 6 s of noise, and that noise alone."""
    rng = np.random.default_rng(0)
    for call in calls:
        rate = call.sample_rate
        sound = loudest(_sound_of(call), _CALL_S * rate)
        noise = _sound_of(noises[int(rng.integers(len(noises)))])
        noise = np.resize(noise[rng.integers(max(0, len(noise) - _NOISE_S * rate) + 1) :], _NOISE_S * rate)
        gain = _level(noise, rate) / _level(sound, rate) * 10 ** (snr_db / 20)
        mix = noise.copy()
        mix[(len(mix) - len(sound)) // 2 :][: len(sound)] += gain * sound
        yield mix, noise


def loudest(samples: Floats, length: int) -> Floats:
    """By the power of its differences, which plays down rumble."""
    length = min(length, len(samples) - 1)
    energy = np.r_[0, np.cumsum(np.diff(samples) ** 2, dtype=np.float64)]
    start = np.argmax(energy[length:] - energy[:-length])
    return samples[start : start + length]


def _sound_of(clip: Clip) -> Floats:
    samples = clip.read(0, _LONGEST_READ_S * clip.sample_rate)[clip.live_channels[0]]
    return np.asarray(samples[~np.isnan(samples)])


def _level(samples: Floats, rate: int) -> float:
    above = np.fft.rfftfreq(len(samples), 1 / rate) > ABOVE_HZ
    return rms(effects.filtered(samples, above.astype(np.float32), len(samples)))
