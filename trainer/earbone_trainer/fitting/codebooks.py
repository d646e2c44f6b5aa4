"""The encoders that cluster frames: Gaussian mixtures, and audio words."""

import warnings

import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from earbone.backends import Linear
from earbone.encoders import AudioWords, FisherVector, Likelihoods
from earbone.encoders.mixture import Mixture
from earbone.parts import Floats
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.corpus.clips import by_class
from earbone_trainer.corpus.labels import class_members
from earbone_trainer.networks.fitted import FittedEncoder
from earbone_trainer.recipes.encoders import FisherRecipe, LikelihoodsRecipe, MixtureRecipe, WordsRecipe

_LEAST_FRAMES_OF_A_CLASS = 4000
_LEAST_FRAMES_FOR_WORDS = 10_000


def _fit_mixture(recipe: MixtureRecipe, frames: Floats, seed: int) -> Mixture:
    """EM from k-means++ seeds, on standardised frames with variances kept above 0.1% of the whole."""
    centre = frames.mean(axis=0)
    spread = frames.std(axis=0) + 1e-6
    model = GaussianMixture(
        recipe.components,
        covariance_type="diag",
        reg_covar=1e-3,
        max_iter=recipe.iterations,
        init_params="k-means++",
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit((frames - centre) / spread)
    return Mixture(
        weights=np.maximum(model.weights_, 1e-6),
        means=model.means_ * spread + centre,
        variances=model.covariances_ * spread**2,
    )


def fit_fisher(recipe: FisherRecipe, data: TrainingData) -> FittedEncoder:
    frames, _ = data.some_frames(recipe.components * recipe.frames_per_component)
    return FittedEncoder(encoder=FisherVector(source=recipe.source, mixture=_fit_mixture(recipe, frames, data.seed)))


def fit_likelihoods(recipe: LikelihoodsRecipe, data: TrainingData) -> FittedEncoder:
    classes = len(by_class(data.clips, data.target))
    frames_of_a_class = max(_LEAST_FRAMES_OF_A_CLASS, recipe.components * recipe.frames_per_component)
    frames, targets = data.some_frames(classes * frames_of_a_class)
    members = class_members(targets, data.target).values()
    mixtures = tuple(_fit_mixture(recipe, frames[rows], data.seed) for rows in members)
    weights = np.array([[-1], [1]]) if classes == 2 else np.eye(classes) - 1 / classes
    head = Linear(weights=weights, bias=np.zeros(data.target.outputs))
    return FittedEncoder(encoder=Likelihoods(source=recipe.source, mixtures=mixtures), head=head)


def fit_words(recipe: WordsRecipe, data: TrainingData) -> FittedEncoder:
    frames, _ = data.some_frames(max(10 * recipe.words, _LEAST_FRAMES_FOR_WORDS))
    centre = frames.mean(axis=0)
    spread = frames.std(axis=0) + 1e-12
    words, _ = kmeans_plusplus((frames - centre) / spread, recipe.words, random_state=data.seed, n_local_trials=1)
    assignments = min(recipe.assignments, recipe.words)
    encoder = AudioWords(source=recipe.source, centre=centre, spread=spread, words=words, assignments=assignments)
    return FittedEncoder(encoder=encoder)
