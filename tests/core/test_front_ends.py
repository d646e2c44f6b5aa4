"""Each front end against an independent reference."""

import librosa
import numpy as np
import pytest
import scipy.fft
import scipy.linalg
import scipy.signal
from gammatone.gtgram import gtgram
from PIL import Image
from spafe.fbanks.linear_fbanks import linear_filter_banks

from earbone.frontends import Decibels, Picture
from earbone.frontends.base import present
from earbone.frontends.chain import Frames
from earbone.frontends.plp import levinson, rasta_filter
from earbone_trainer.fitting import filter_banks
from earbone_trainer.fitting.front_ends import build_front_ends
from earbone_trainer.recipes.loading import load_recipe
from support import RATE, example, noise

SIGNAL = example()[1, 5 * RATE : 8 * RATE]
RECIPES = {name: load_recipe(name) for name in ("orca", "orca-2019", "sleepiness-2019", "cold-2017")}
FRONT_ENDS = {name: build_front_ends(recipe.front_ends, recipe.grid) for name, recipe in RECIPES.items()}


def frames(recipe, name, samples=SIGNAL):
    """(frames, bins), without the missing ones."""
    return present(Frames(FRONT_ENDS[recipe], RECIPES[recipe].grid.into_seconds(samples[None]))[name][0])


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def librosa_mel(samples, **options):
    """Our first whole frame ends on a hop, and librosa's begins on the first sample."""
    skip = -options["n_fft"] % options["hop_length"]
    return librosa.feature.melspectrogram(y=samples[skip:], sr=RATE, center=False, **options).T


def test_mel_power_is_librosas():
    expected = librosa_mel(SIGNAL, n_fft=1024, hop_length=500, n_mels=128, fmin=150)
    np.testing.assert_allclose(frames("orca", "mel") * 1024**2, expected, rtol=2e-3)


def test_stft_is_scipys_with_the_mean_subtracted():
    samples, ends = noise(1, 22_050), np.arange(3, 101) * 22_050 // 100
    pieces = np.stack([samples[end - 551 : end] for end in ends])
    _, power = scipy.signal.periodogram(pieces, window="hann", nfft=1024, detrend=False)
    expected = 10 * np.log10(power)
    np.testing.assert_allclose(
        frames("orca-2019", "stft", samples)[:, 1:-1], (expected - expected.mean(0))[:, 1:-1], atol=0.01
    )


def test_decibels_are_measured_from_the_surrounding_seconds():
    power = 10 ** np.random.default_rng(0).uniform(-3, 0, (1, 5, 8, 4)).astype(np.float32)
    decibels = librosa.power_to_db(power)
    expected = decibels[0, 2] - decibels[0, 1:4].mean(axis=(0, 1))
    np.testing.assert_allclose(Decibels(source="mel")(power)[0, 2], expected, atol=1e-4)


def test_an_empty_band_stays_flat():
    power = np.random.default_rng(0).uniform(0.1, 1, (1, 3, 8, 2)).astype(np.float32) * np.float32([1, 1e-12])
    assert not Decibels(source="mel")(power)[..., 1].any()


def test_mfcc_and_deltas_are_librosas():
    cepstra = librosa.feature.mfcc(S=frames("orca", "logmel").T, n_mfcc=20)
    slopes = librosa.feature.delta(cepstra, width=5)
    expected = np.concatenate([cepstra, slopes, librosa.feature.delta(slopes, width=5)]).T
    np.testing.assert_allclose(frames("orca", "mfcc")[4:-4], expected[4:-4], atol=1e-3)


@pytest.mark.parametrize("length", [30, 700])
def test_resizing_is_pillows_lanczos(length):
    power = np.random.default_rng(0).uniform(0, 1, (length, 256)).astype(np.float32) ** 8
    decibels = librosa.power_to_db(power, ref=np.max)
    expected = Image.fromarray(decibels).resize((299, 299), Image.Resampling.LANCZOS)
    found = Picture(source="mel", frames=299, bins=299)(power[None, None])[0, 0]
    np.testing.assert_allclose(found, np.asarray(expected), atol=2e-3)


@pytest.mark.parametrize("seconds", [0.1, 3])
@pytest.mark.parametrize(
    ("recipe", "name", "shape"),
    [
        ("orca-2019", "logmel", (299, 299)),
        ("cold-2017", "stft", (186, 256)),
        ("cold-2017", "cqt", (352, 863)),
        ("cold-2017", "gammatone", (298, 128)),
    ],
)
def test_pictures_have_the_papers_sizes(recipe, name, shape, seconds):
    assert frames(recipe, name, noise(seconds, RECIPES[recipe].grid.sample_rate)).shape == shape


@pytest.mark.parametrize("name", [name for name in RECIPES["sleepiness-2019"].encoders if name.endswith("fisher")])
def test_fisher_features_have_60_dimensions_and_ignore_level(name):
    source = name.removesuffix("-fisher")
    loud, quiet = frames("sleepiness-2019", source), frames("sleepiness-2019", source, SIGNAL / 1024)
    assert loud.shape == (298, 480 if source == "concatenated" else 60)
    np.testing.assert_allclose(quiet, loud, atol=2e-3)


def test_linear_bands_are_spafes():
    expected, _ = linear_filter_banks(nfilts=40, nfft=1024, fs=RATE)
    np.testing.assert_allclose(filter_banks.filter_bank("linear", 40, RATE, 1024, 0, 8000), expected, atol=1e-6)


def test_inverted_mel_bands_are_librosas_mirrored():
    expected = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=40, htk=True, norm=None)[::-1, ::-1]
    np.testing.assert_allclose(filter_banks.filter_bank("inverted_mel", 40, RATE, 1024, 0, 8000), expected, atol=1e-5)


def test_bark_bands_fall_10_db_a_bark_below_and_25_above():
    bank, barks = (
        filter_banks.filter_bank("bark", 21, RATE, 2**14, 0, 8000),
        6 * np.arcsinh(np.linspace(0, 8000, 8193) / 600),
    )
    found = np.interp(barks[-1] / 2 + np.array([-1.5, -0.4, 0.4, 1.5]), barks, 10 * np.log10(bank[10]))
    np.testing.assert_allclose(found, [-10, 0, 0, -25], atol=0.01)


def test_gammatone_power_is_that_of_a_real_filter_bank():
    expected = 20 * np.log10(gtgram(SIGNAL, RATE, 0.025, 0.01, 128, 50).T)
    found = 10 * np.log10(frames("cold-2017", "gammatone-power", np.r_[np.zeros(80, np.float32), SIGNAL[:-80]]))
    assert found.shape == expected.shape == (298, 128)
    # Single frames differ, as the reference's are rectangular and its filters have a delay.
    assert correlation(*(picture[:290].reshape(29, 10, 128).mean(axis=1) for picture in (found, expected))) > 0.97
    assert np.std(found.mean(axis=0) - expected.mean(axis=0)) < 1


@pytest.mark.parametrize("bin_index", [300, 600, 850])
def test_constant_q_puts_a_tone_in_its_bin(bin_index):
    hz = 8000 * 2 ** ((bin_index - 864) / 96)
    power = frames("cold-2017", "cqt-power", np.sin(2 * np.pi * hz * np.arange(3 * RATE) / RATE).astype(np.float32))
    assert power[176].argmax() == bin_index
    assert power[176, bin_index] * 352**2 == pytest.approx(0.5, rel=0.02)  # half of a unit-power tone's


def test_constant_q_follows_a_sweep_as_librosa_does():
    sweep = librosa.chirp(fmin=300, fmax=6000, sr=RATE, duration=3).astype(np.float32)
    expected = np.abs(librosa.cqt(sweep, sr=RATE, fmin=15.625, n_bins=860, bins_per_octave=96, hop_length=128)).argmax(
        axis=0
    )
    at_our_times = np.interp(np.arange(352) * 48_000 / 352, np.arange(len(expected)) * 128, expected)
    assert np.abs(frames("cold-2017", "cqt-power", sweep).argmax(axis=1) - at_our_times)[30:-30].max() <= 3


def test_cqcc_is_the_dct_of_the_evenly_resampled_log_spectrum():
    decibels, centres = frames("cold-2017", "cqt-db")[100], 15.625 * 2 ** (np.arange(863) / 96)
    even = np.interp(np.arange(centres[0], centres[-1], centres[0] / 16), centres, decibels)
    assert correlation(frames("cold-2017", "cqcc")[100, 1:20], scipy.fft.dct(even, norm="ortho")[1:20]) > 0.999


def test_rasta_is_its_transfer_function():
    logs = np.random.default_rng(0).normal(size=(300, 3))
    numerator = scipy.signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], 1, logs, axis=0)[4:]
    np.testing.assert_allclose(
        rasta_filter(logs)[4:], scipy.signal.lfilter([1], [1, -0.94], numerator, axis=0), atol=1e-9
    )


def test_levinson_is_scipys():
    lags = np.correlate(SIGNAL[:400], SIGNAL[:400], "full")[399:419].astype(float)
    polynomial, error = levinson(lags[:, None])
    np.testing.assert_allclose(-polynomial[1:, 0], scipy.linalg.solve_toeplitz(lags[:-1], lags[1:]), atol=1e-7)
    assert error[0] == pytest.approx(polynomial[:, 0] @ lags)


def test_plp_is_the_all_pole_fit_to_the_loudness_spectrum():
    bark = frames("sleepiness-2019", "bark").astype(float)
    loudness = (bark[150] / bark.mean() * FRONT_ENDS["sleepiness-2019"]["plp-cepstrum-static"].equal_loudness) ** 0.33
    loudness[[0, -1]] = loudness[[1, -2]]
    lags = scipy.fft.irfft(loudness)[:20]
    polynomial = np.r_[1, -scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])]

    def log_spectrum(at):
        return np.log(polynomial @ lags * np.abs(scipy.signal.freqz(1, polynomial, at)[1]) ** 2)

    spectrum, cepstrum = (frames("sleepiness-2019", f"plp-{form}-static")[150] for form in ("spectrum", "cepstrum"))
    np.testing.assert_allclose(spectrum, log_spectrum(np.linspace(0, np.pi, 20)), atol=1e-4)
    np.testing.assert_allclose(cepstrum, scipy.fft.irfft(log_spectrum(np.linspace(0, np.pi, 2049)))[:20], atol=1e-4)


def test_group_delay_is_scipys_when_it_is_not_modified():
    plain = FRONT_ENDS["sleepiness-2019"]["group-delay"].model_copy(update={"alpha": 1, "gamma": 1, "lifter": 513})
    samples = (SIGNAL[:RATE] - SIGNAL[:RATE].mean()) / SIGNAL[:RATE].std()
    _, expected = scipy.signal.group_delay((samples[80:480] * plain.window, 1), np.linspace(0, np.pi, 513))
    np.testing.assert_allclose(plain(samples[None, None])[0, 0, 2], expected, rtol=0.02, atol=0.5)


def test_compare_functionals_are_opensmiles():
    opensmile = pytest.importorskip("opensmile")
    samples = SIGNAL - SIGNAL.mean()
    samples *= 0.9 / np.abs(samples).max()
    expected = opensmile.Smile(opensmile.FeatureSet.ComParE_2016)(samples, RATE)
    assert frames("cold-2017", "functionals").shape == (1, 6373)
    np.testing.assert_allclose(frames("cold-2017", "functionals")[0], expected.ravel(), rtol=1e-4)
