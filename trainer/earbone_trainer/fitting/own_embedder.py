"""Takes a user's ONNX embedder into a bundle."""

import numpy as np
import onnx

from earbone.encoders import Network
from earbone.frontends.base import AUDIO
from earbone.runtime import open_session
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.errors import RecipeError
from earbone_trainer.recipes.encoders import OnnxRecipe


def adopt(recipe: OnnxRecipe, data: TrainingData) -> Network:
    """A graph that takes a fixed length gets each window repeated or clipped to that."""
    file = recipe.file
    try:
        graph = onnx.load(file).SerializeToString()  # with any weights that lie beside it
        (port,) = open_session(graph).get_inputs()
        length = port.shape[-1 if data.source == AUDIO else -2]
        fixed = length if isinstance(length, int) else None
        least_frames = fixed or recipe.least_frames
        network = Network(source=data.source, graph=graph, least_frames=least_frames, most_frames=fixed)
        embedding = network(data.noise_frames(), data.grid.windows(1))
    except Exception as error:  # ONNX Runtime's errors have no common base
        shape = "(1, samples)" if data.source == AUDIO else "(1, frames, bins)"
        raise RecipeError(f"Cannot use {file}: {error}\nIt must have one float32 input, such as {shape}.") from error
    if not np.isfinite(embedding).all():
        raise RecipeError(f"Cannot use {file}: it gives NaN or infinity for noise.")
    return network
