"""Fits each kind of encoder. PyTorch is imported only for a network, as it is slow to."""

from earbone.encoders import Mean
from earbone.target import MultiClass, TwoClasses
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.fitting.codebooks import fit_fisher, fit_likelihoods, fit_words
from earbone_trainer.networks.fitted import FittedEncoder
from earbone_trainer.recipes import encoders as recipes
from earbone_trainer.recipes.encoders import EncoderRecipe


def check_encoder(recipe: EncoderRecipe, data: TrainingData) -> None:
    """Raise now whatever would stop `fit_encoder` later."""
    match recipe:
        case recipes.TrunkRecipe():
            from earbone_trainer.networks.trunk import build_trunk

            build_trunk(recipe, data)
        case recipes.NetworkRecipe():
            from earbone_trainer.networks.whole import build_network

            build_network(recipe, data)
        case recipes.LikelihoodsRecipe() if not isinstance(data.target, TwoClasses | MultiClass):
            raise ValueError("it fits a mixture to each class, so each clip must have exactly one")


def fit_encoder(recipe: EncoderRecipe, data: TrainingData) -> FittedEncoder:
    match recipe:
        case recipes.TrunkRecipe():
            from earbone_trainer.networks.trunk import fit_trunk

            return fit_trunk(recipe, data)
        case recipes.FrozenTrunkRecipe():
            from earbone_trainer.networks.trunk import export_frozen_trunk

            return export_frozen_trunk(recipe, data)
        case recipes.NetworkRecipe():
            from earbone_trainer.networks.whole import fit_network

            return fit_network(recipe, data)
        case recipes.SpeechEncoderRecipe():
            from earbone_trainer.networks.speech_encoders import export_speech_encoder

            return export_speech_encoder(recipe, data)
        case recipes.OnnxRecipe():
            from earbone_trainer.fitting.own_embedder import adopt

            return FittedEncoder(encoder=adopt(recipe, data))
        case recipes.FisherRecipe():
            return fit_fisher(recipe, data)
        case recipes.LikelihoodsRecipe():
            return fit_likelihoods(recipe, data)
        case recipes.WordsRecipe():
            return fit_words(recipe, data)
        case recipes.MeanRecipe():
            return FittedEncoder(encoder=Mean(source=recipe.source))
