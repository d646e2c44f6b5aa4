"""Made-up sounds that are no animal's call, for use as negatives and as backgrounds."""

from collections.abc import Callable

import numpy as np
import scipy.fft
import scipy.interpolate
import scipy.signal
from numpy.random import Generator

from earbone.parts import Floats

Sound = Callable[[Generator, int, int], Floats]
"""Makes so many samples at a sample rate."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def rms(samples: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(samples)))) + 1e-20


def smooth_curve(rng: Generator, length: int, knots: int) -> Floats:
    """A random broken line whose knots have unit variance."""
    line = np.interp(np.linspace(0, knots - 1, length), np.arange(knots), rng.normal(size=knots))
    return line.astype(np.float32)


def shaped_noise(rng: Generator, magnitudes: Floats, length: int) -> Floats:
    """Steady noise of unit power, with these magnitudes from 0 Hz to half the sample rate."""
    bins = length // 2 + 1
    shape = np.interp(np.linspace(0, 1, bins), np.linspace(0, 1, len(magnitudes)), magnitudes)
    spectrum = rng.standard_normal(2 * bins, np.float32).view(np.complex64) * shape.astype(np.float32)
    noise: Floats = scipy.fft.irfft(spectrum, length)
    return noise / rms(noise)


def coloured_noise(rng: Generator, length: int) -> Floats:
    slope = np.arange(3, 260, dtype=np.float32) ** rng.uniform(-1.0, 0.1)
    return shaped_noise(rng, slope * 10 ** (smooth_curve(rng, len(slope), 8) * 0.15), length)


def harmonics(pitch_hz: Floats, amplitudes: Floats, sample_rate: int) -> Floats:
    """A periodic sound that follows a pitch contour. Harmonics that would alias are left out."""
    audible = max(1, int(sample_rate / 2 / pitch_hz.max()))
    cycle = scipy.fft.irfft(np.r_[0, amplitudes[:audible]], 16384).astype(np.float32)
    places = np.cumsum(pitch_hz * (len(cycle) / sample_rate), dtype=np.float64).astype(np.int64)
    sound: Floats = cycle[places % len(cycle)]
    return sound / rms(sound)


def gate(rng: Generator, length: int, sample_rate: int, on_s: float, off_s: float) -> Floats:
    """An envelope that is on and off by turns, with short ramps."""
    on, off = int(on_s * sample_rate), int(off_s * sample_rate)
    pulse = np.r_[scipy.signal.windows.tukey(on, rng.uniform(0.02, 0.5)), np.zeros(off)]
    return np.resize(np.roll(pulse, rng.integers(min(len(pulse), length))), length).astype(np.float32)


def _machine_tones(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Engines, hum and whines: harmonics that last and barely waver."""
    wander = smooth_curve(rng, length, rng.integers(2, 12).item()) * log_uniform(rng, 1e-4, 0.02)
    pitch = log_uniform(rng, 40, sample_rate / 4) * (1 + wander)
    sound = harmonics(pitch.astype(np.float32), random_timbre(rng, rng.choice([1, 3, 10, 60])), sample_rate)
    sound *= np.exp(smooth_curve(rng, length, 6) * rng.uniform(0, 0.7))
    return sound


def _pings(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Sonar and beeps: an exact pitch or a straight sweep, switched on and off."""
    on_s, off_s = log_uniform(rng, 0.03, 2), log_uniform(rng, 0.05, 3)
    ramp = (np.arange(length) / sample_rate / (on_s + off_s)) % 1
    pitch = log_uniform(rng, 150, sample_rate / 2.5) * (1 + rng.choice([0, rng.uniform(-0.6, 1)]) * ramp)
    sound = harmonics(pitch.clip(max=sample_rate / 2.05), random_timbre(rng, rng.choice([1, 1, 8])), sample_rate)
    return sound * gate(rng, length, sample_rate, on_s, off_s)


def _knocks(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Clicks, chains and rattles: impulses through a few resonances."""
    impulses = np.zeros(length, np.float32)
    count = int(log_uniform(rng, 1, 80))
    impulses[rng.integers(length, size=count)] = rng.lognormal(size=count)
    decay_s = log_uniform(rng, 0.001, 0.15)
    time = np.arange(int(5 * decay_s * sample_rate)) / sample_rate
    modes = rng.uniform(100, sample_rate / 2, size=(rng.integers(1, 8), 1))
    ring = np.sin(2 * np.pi * modes * time).sum(axis=0) + rng.normal(size=len(time)) * rng.uniform(0, 2)
    ring = (ring * np.exp(-time / decay_s)).astype(np.float32)
    return np.asarray(scipy.signal.fftconvolve(impulses, ring)[:length])


def _gusts(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Waves, rain and splashes: noise that swells or comes in bursts."""
    if rng.random() < 0.5:
        envelope = np.exp(smooth_curve(rng, length, rng.integers(3, 30).item()))
    else:
        envelope = gate(rng, length, sample_rate, log_uniform(rng, 0.02, 1.5), log_uniform(rng, 0.05, 2))
    return shaped_noise(rng, 10 ** (smooth_curve(rng, 257, 12) * 0.5), length) * envelope


def _voices(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Talk, cries and barks, roughly: syllables of a low, gliding pitch through formants."""
    sound = np.zeros(length, np.float32)
    speaker_hz, start = log_uniform(rng, 85, 450), int(rng.uniform(0, 0.3) * length)
    while (span := min(int(log_uniform(rng, 0.08, 0.6) * sample_rate), length - start)) > 100:
        pitch = speaker_hz * np.exp(smooth_curve(rng, span, 3) * 0.12)
        partials_hz = np.arange(1, 60) * speaker_hz
        formants_hz = rng.uniform([300, 900, 2200, 3300], [900, 2300, 3100, 4500])[:, None]
        timbre = (1 / (1 + ((partials_hz - formants_hz) / 120) ** 2)).sum(axis=0) + 0.02
        timbre /= partials_hz ** rng.uniform(0.3, 1.3)
        syllable = harmonics(pitch, timbre, sample_rate) * scipy.signal.windows.tukey(span, 0.5)
        sound[start : start + span] = syllable * rng.lognormal(sigma=0.5)
        start += span + int(log_uniform(rng, 0.005, 0.4) * sample_rate)
    return sound


def _glides(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Hinges, ropes, pumps and sirens: a note that wanders, once or over and over."""
    span = min(length, int(log_uniform(rng, 0.15, 3) * sample_rate))
    bends = scipy.interpolate.make_interp_spline(np.linspace(0, 1, 5), rng.normal(size=5), k=rng.choice([1, 3]))
    course = bends(np.linspace(0, rng.uniform(0.3, 1), span)) * log_uniform(rng, 0.03, 0.3)
    course += smooth_curve(rng, span, rng.integers(10, 80).item()) * log_uniform(rng, 0.001, 0.04)
    pitch = (log_uniform(rng, 200, 2500) * np.exp(course)).clip(max=sample_rate / 2.05).astype(np.float32)
    note = harmonics(pitch, random_timbre(rng, rng.choice([2, 4, 8, 20])), sample_rate)
    note *= scipy.signal.windows.tukey(span, rng.uniform(0.05, 1))
    pause = np.zeros(int(log_uniform(rng, 0.1, 10) * sample_rate))
    repeated: Floats = np.resize(np.r_[note, pause], length)
    return np.pad(repeated, (int(rng.integers(length - span + 1)), 0))[:length]


def random_timbre(rng: Generator, partials: int) -> Floats:
    slope = np.arange(1, partials + 1) ** rng.uniform(-1.5, 0)
    return np.asarray(slope * rng.lognormal(sigma=0.7, size=partials), np.float32)


def nuisance(rng: Generator, length: int, sample_rate: int, *, glides: bool = True) -> Floats:
    """One of the sounds that commonly set a detector off, at unit power."""
    kinds = [_machine_tones, _pings, _knocks, _gusts, _voices]
    if glides:
        kinds += [_glides, _glides]
    sound = kinds[rng.integers(len(kinds))](rng, length, sample_rate).astype(np.float32)
    return sound / rms(sound)


def nuisance_in_noise(rng: Generator, length: int, sample_rate: int, kind: Sound = nuisance) -> Floats:
    """From 6 dB under the noise to 50 dB over it."""
    noise = coloured_noise(rng, length)
    return kind(rng, length, sample_rate) + noise * np.float32(log_uniform(rng, 0.003, 2))


def room_noise(rng: Generator, length: int, sample_rate: int) -> Floats:
    """Hiss, rumble or a fan, at times with the hum of the mains or with gusts, at unit power."""
    noise = coloured_noise(rng, length)
    if rng.random() < 0.25:
        mains_hz = np.full(length, rng.choice([50, 60, 100, 120]), np.float32)
        noise += harmonics(mains_hz, random_timbre(rng, rng.choice([2, 5, 15])), sample_rate) * log_uniform(rng, 0.2, 3)
    if rng.random() < 0.3:
        gusts = _gusts(rng, length, sample_rate)
        noise += gusts * (log_uniform(rng, 0.3, 3) / rms(gusts))
    return noise / rms(noise)
