"""Made-up sounds of the boats and instruments around a hydrophone. They are tonal like a call, but more exact."""

import numpy as np
import scipy.signal
from numpy.random import Generator

from earbone.parts import Floats
from earbone_trainer.augmentation.generated import coloured_noise, gate, harmonics, log_uniform, random_timbre, rms


def _whine(rng: Generator, length: int, sample_rate: int) -> Floats:
    """A recorder that writes to its card: one exact pitch, switched on and off."""
    pitch = np.full(length, log_uniform(rng, 200, sample_rate / 5), np.float32)
    partials = int(rng.integers(2, 16))
    timbre = random_timbre(rng, partials) ** rng.uniform(0, 1)
    switched = gate(rng, length, sample_rate, on_s=log_uniform(rng, 0.3, 4), off_s=log_uniform(rng, 0.3, 2))
    return harmonics(pitch, timbre, sample_rate) * switched


def _motor(rng: Generator, length: int, sample_rate: int) -> Floats:
    """A disk or an engine that takes seconds to change its speed."""
    time = np.arange(length) / sample_rate
    change_s = rng.uniform(1.5, 6)
    done = ((time - rng.uniform(-0.7 * change_s, 0.5 * time[-1])) / change_s).clip(0, 1)
    courses = [done, 1 - (1 - done) ** 2, done**2 * (3 - 2 * done)]
    course = courses[rng.integers(len(courses))]
    if rng.random() < 0.3:
        course = 1 - course
    slowest = rng.choice([0.02, rng.uniform(0.3, 0.8)])
    pitch = log_uniform(rng, 100, sample_rate / 6) * (slowest + (1 - slowest) * course)
    return harmonics(pitch.astype(np.float32), random_timbre(rng, rng.choice([3, 6, 12, 40])), sample_rate)


def _keyed_tones(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Acoustic modems and calibration tones: a pure pitch that jumps among a few values."""
    lowest = log_uniform(rng, 300, sample_rate / 3.5)
    highest = min(lowest * log_uniform(rng, 1.1, 6), sample_rate / 2.1)
    keys = np.linspace(lowest, highest, rng.integers(2, 17), dtype=np.float32)
    symbol = int(log_uniform(rng, 0.02, 1.2) * sample_rate)
    pitch = rng.choice(keys, length // symbol + 2).repeat(symbol)[rng.integers(symbol) :][:length]
    switched = gate(rng, length, sample_rate, on_s=log_uniform(rng, 0.7, 8), off_s=log_uniform(rng, 0.2, 2))
    return harmonics(pitch, np.ones(1, np.float32), sample_rate) * switched


def _singing_propeller(rng: Generator, length: int, sample_rate: int) -> Floats:
    """A note that swells and bends with every turn of the shaft."""
    turns = log_uniform(rng, 0.8, 8) * np.arange(length) / sample_rate + rng.random()
    bend = log_uniform(rng, 0.001, 0.02) * np.sin(2 * np.pi * (turns + rng.random()))
    pitch = (log_uniform(rng, 200, sample_rate / 6) * (1 + bend)).astype(np.float32)
    swell = np.abs(np.sin(np.pi * turns)) ** log_uniform(rng, 0.5, 8)
    return np.asarray(harmonics(pitch, random_timbre(rng, int(rng.integers(1, 8))), sample_rate) * swell)


def _passing_boat(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Noise and its echo off the surface, whose changing delay draws bands like harmonics: Lloyd's mirror."""
    places = np.arange(length)
    past_s = places / sample_rate - rng.uniform(-5, 8)
    delay = log_uniform(rng, 0.0003, 0.006) * sample_rate / np.hypot(1, past_s / log_uniform(rng, 1.5, 12))
    noise = coloured_noise(rng, length)
    finer = scipy.signal.resample_poly(noise, 2, 1)
    return np.asarray(noise - rng.uniform(0.6, 1) * np.interp(2 * (places - delay), np.arange(len(finer)), finer))


def machinery(rng: Generator, length: int, sample_rate: int) -> Floats:
    """One of these, at unit power."""
    kinds = [_whine, _motor, _keyed_tones, _singing_propeller, _passing_boat]
    sound = kinds[rng.integers(len(kinds))](rng, length, sample_rate).astype(np.float32)
    return sound / rms(sound)
