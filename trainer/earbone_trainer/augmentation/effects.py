"""What the water, a recorder or an editor can do to a sound without changing its class."""

import io

import numpy as np
import scipy.fft
import scipy.signal
import soundfile
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from earbone.parts import Floats
from earbone_trainer.augmentation.generated import log_uniform, rms, shaped_noise, smooth_curve

_CODECS = [("OGG", "OPUS", 16_000), ("MP3", "MPEG_LAYER_III", 16_000), ("WAV", "GSM610", 8000)]
_FRAME = 512
_SINE_WINDOW = np.sin(np.pi * (np.arange(_FRAME, dtype=np.float32) + 0.5) / _FRAME)


def at_speed(samples: Floats, factor: float) -> Floats:
    """Played `factor` times as fast, and so as much higher."""
    return samples if factor == 1 else np.asarray(soxr.resample(samples, factor, 1, quality="LQ"))


def mixed(samples: Floats, other: Floats, weight: float) -> Floats:
    """`other`, repeated or clipped to length, added at `weight` times the amplitude of `samples`."""
    other = np.resize(other, len(samples))
    return samples + other * np.float32(weight * rms(samples) / rms(other))


def filtered(samples: Floats, response: Floats, size: int) -> Floats:
    """Through the frequency response of an FFT of `size` points."""
    spectrum = scipy.fft.rfft(samples, size) * response
    return np.asarray(scipy.fft.irfft(spectrum, size)[: len(samples)], np.float32)


def equaliser(rng: Generator, bins: int) -> Floats:
    return 10 ** (smooth_curve(rng, bins, rng.integers(3, 10).item()) * 0.3)


def low_pass(rng: Generator, bins: int, cutoff: float) -> Floats:
    """The steep edge that a lower sample rate leaves, at a share `cutoff` of the band."""
    past_edge = (np.linspace(0, 1, bins, dtype=np.float32) / cutoff - 0.92) / 0.08
    return np.asarray(10 ** (past_edge.clip(0, 1) ** 2 * -rng.uniform(2, 7)))


def telephone_band(rng: Generator, bins: int, sample_rate: int) -> Floats:
    """About 300 to 3,400 Hz, with edges that differ from line to line."""
    hz = np.linspace(1, sample_rate / 2, bins)
    order = rng.integers(3, 11)
    below = 1 + (rng.uniform(200, 400) / hz) ** (2 * order)
    above = 1 + (hz / rng.uniform(3200, 3800)) ** (4 * order)
    return np.asarray((below * above) ** -0.5, np.float32)


def through_codec(rng: Generator, samples: Floats, sample_rate: int) -> Floats:
    """Opus, MP3 or GSM, at a low bit rate."""
    container, subtype, codec_rate = _CODECS[rng.integers(len(_CODECS))]
    gain = 0.5 / (np.abs(samples).max() + 1e-20)
    level = None if subtype == "GSM610" else rng.uniform(0.85, 0.98)
    coded = io.BytesIO()
    resampled = soxr.resample(samples * gain, sample_rate, codec_rate)
    soundfile.write(coded, resampled, codec_rate, subtype, format=container, compression_level=level)
    coded.seek(0)
    with soundfile.SoundFile(coded) as file:
        decoded = file.read(file.frames, "float32")
    return np.resize(soxr.resample(decoded, codec_rate, sample_rate) / gain, len(samples)).astype(np.float32)


def reverberation(rng: Generator, length: int, sample_rate: int) -> Floats:
    return _echoes(rng, length, sample_rate, decay_s=(0.01, 0.2), strength=(0.2, 2))


def room(rng: Generator, length: int, sample_rate: int) -> Floats:
    """From near the speaker or across the room, with echoes that fall by 60 dB in 0.2 to 0.9 s."""
    return _echoes(rng, length, sample_rate, decay_s=(0.03, 0.13), strength=(0.5, 5))


def _echoes(
    rng: Generator, length: int, sample_rate: int, decay_s: tuple[float, float], strength: tuple[float, float]
) -> Floats:
    """The frequency response of a direct sound followed by a diffuse tail, drawn from these ranges."""
    time = np.arange(min(length, sample_rate), dtype=np.float32) / sample_rate
    tail = rng.standard_normal(len(time), np.float32) * np.exp(-time / log_uniform(rng, *decay_s))
    tail *= log_uniform(rng, *strength) / np.linalg.norm(tail)
    tail[0] = 1
    return np.asarray(scipy.fft.rfft(tail, length))


def _short_time_spectra(samples: Floats) -> Floats:
    padded = np.pad(samples, (_FRAME // 2, _FRAME))
    return np.asarray(scipy.fft.rfft(sliding_window_view(padded, _FRAME)[:: _FRAME // 2] * _SINE_WINDOW))


def steady_spectrum(samples: Floats) -> Floats:
    """The magnitudes of a clip's background: each bin's lower quartile over time."""
    return np.asarray(np.quantile(np.abs(_short_time_spectra(samples)), 0.25, axis=0), np.float32)


def denoised(rng: Generator, samples: Floats) -> Floats:
    """Spectral gating, which leaves loud sounds and stray blobs on a near-silent ground."""
    spectra = _short_time_spectra(samples)
    power = np.abs(spectra) ** 2
    power[1:-1] = (power[:-2] + power[1:-1] + power[2:]) / 3
    power[:, 1:-1] = (power[:, :-2] + power[:, 1:-1] + power[:, 2:]) / 3
    contrast = power / (np.median(power, axis=0) * log_uniform(rng, 1.5, 5) + 1e-20)
    gain = contrast.clip(max=1) ** rng.uniform(1, 4) + log_uniform(rng, 0.001, 0.05)
    halves = (scipy.fft.irfft(spectra * gain) * _SINE_WINDOW).reshape(len(spectra), 2, -1)
    return np.asarray((halves[:-1, 1] + halves[1:, 0]).ravel()[: len(samples)], np.float32)


def trimmed(samples: Floats, length: int) -> Floats:
    """The stretch that rises furthest above each frequency's own mean level."""
    if len(samples) <= length + _FRAME:
        return samples
    magnitudes = np.abs(_short_time_spectra(samples))
    levels = np.log(magnitudes + np.float32(1e-3 * magnitudes.mean() + 1e-30))
    excess = np.square((levels - levels.mean(axis=0)).clip(min=0)).sum(axis=1)
    start = np.convolve(excess, np.ones(2 * length // _FRAME + 1), "valid").argmax() * _FRAME // 2
    return samples[min(start, len(samples) - length) :][:length]


def tilted(rng: Generator, samples: Floats) -> Floats:
    """With less bass, by up to 6 dB an octave."""
    differences = samples[1:] - np.float32(rng.uniform(0, 1) ** 0.5) * samples[:-1]
    return np.pad(differences, (1, 0))


def extended(rng: Generator, samples: Floats, steady: Floats, length: int) -> Floats:
    """Placed somewhere in more of its own background, whose magnitudes are `steady`."""
    # The lower quartile of a noise bin's power is -ln(3/4) of its mean.
    amplitude = rms(steady) / np.sqrt(-np.log(0.75) * _FRAME / 2)
    longer = shaped_noise(rng, steady, scipy.fft.next_fast_len(length, real=True))[:length]
    longer *= amplitude
    share = scipy.signal.windows.tukey(len(samples), min(1, 800 / len(samples))).astype(np.float32)
    place = longer[rng.integers(length - len(samples)) :][: len(samples)]
    place[:] = place * np.sqrt(1 - share) + samples * np.sqrt(share)
    return longer
