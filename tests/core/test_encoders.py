"""Each encoder against an independent reference."""

import numpy as np
import pytest
import scipy.special
import scipy.stats
from sklearn.neighbors import NearestNeighbors

from earbone.encoders import AudioWords, FisherVector, Likelihoods
from earbone.encoders.mixture import Mixture
from earbone.grid import Windows

RNG = np.random.default_rng(0)
WEIGHTS, MEANS, DEVIATIONS = np.array([0.2, 0.3, 0.5]), RNG.normal(size=(3, 2)), RNG.uniform(0.4, 2, (3, 2))
MIXTURE = Mixture(weights=WEIGHTS, means=MEANS, variances=DEVIATIONS**2)
FRAMES = RNG.normal(size=(1, 5, 20, 2)).astype(np.float32)
WINDOWS = Windows(first_s=0, count=3, window_s=3, step_s=1)
SECOND_WINDOW = FRAMES[0, 1:4].reshape(-1, 2)


def log_likelihood(means=MEANS, deviations=DEVIATIONS):
    densities = scipy.stats.norm.logpdf(SECOND_WINDOW[:, None], means, deviations).sum(axis=-1)
    return scipy.special.logsumexp(densities, b=WEIGHTS, axis=1).mean()


def test_a_fisher_vector_is_the_scaled_gradient_of_the_log_likelihood():
    steps = 1e-5 * np.eye(6).reshape(6, 3, 2)
    by_mean = [log_likelihood(MEANS + step) - log_likelihood(MEANS - step) for step in steps]
    by_deviation = [
        log_likelihood(MEANS, DEVIATIONS + step) - log_likelihood(MEANS, DEVIATIONS - step) for step in steps
    ]
    scale = (DEVIATIONS / np.sqrt(WEIGHTS[:, None])).ravel() / 2e-5
    expected = np.r_[by_mean * scale, by_deviation * scale / np.sqrt(2)]
    encoder = FisherVector(source="mfcc", mixture=MIXTURE)
    np.testing.assert_allclose(encoder.gradients(FRAMES, WINDOWS)[0, 1], expected, atol=1e-4)
    rooted = np.sign(expected) * np.sqrt(np.abs(expected))
    np.testing.assert_allclose(encoder(FRAMES, WINDOWS)[0, 1], rooted / np.linalg.norm(rooted), atol=1e-4)


def test_likelihoods_are_scipys():
    found = Likelihoods(source="mfcc", mixtures=(MIXTURE,))(FRAMES, WINDOWS)
    assert found[0, 1, 0] == pytest.approx(log_likelihood(), abs=1e-4)


def test_audio_words_count_the_nearest_neighbours():
    words = RNG.normal(size=(8, 2))
    encoder = AudioWords(source="mfcc", centre=np.zeros(2), spread=np.ones(2), words=words, assignments=3)
    _, nearest = NearestNeighbors(n_neighbors=3).fit(words).kneighbors(SECOND_WINDOW)
    expected = np.log10(1 + np.bincount(nearest.ravel(), minlength=8) * 100 / 60)
    np.testing.assert_allclose(encoder(FRAMES, WINDOWS)[0, 1], expected, atol=1e-5)


@pytest.mark.parametrize(
    "encoder", [FisherVector(source="mfcc", mixture=MIXTURE), Likelihoods(source="mfcc", mixtures=(MIXTURE,))]
)
def test_missing_frames_count_for_nothing(encoder):
    frames = FRAMES.copy()
    frames[:, 2:] = np.nan
    found = encoder(frames, WINDOWS)
    np.testing.assert_allclose(found[0, 0], encoder(FRAMES[:, :2], Windows(0, 1, 2, 1))[0, 0], atol=1e-6)
    assert np.isnan(found[0, 2]).all()
