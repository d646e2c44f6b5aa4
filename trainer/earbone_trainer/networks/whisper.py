"""Exports the encoder of a Whisper model as an embedder."""

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from earbone.encoders import Network
from earbone.encoders.network import as_planes
from earbone_trainer.augmentation.sampler import draw_seeds
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.errors import RecipeError
from earbone_trainer.networks.export import export, quantised_if_close
from earbone_trainer.recipes.encoders import WhisperRecipe

_LEAST_FRAMES = 8
_LOUDEST = 1.4  # Whisper's input for the loudest cell of speech at an ordinary level
_DB_PER_UNIT = 40


class WhisperStatistics(nn.Module):
    """The mean and standard deviation of every layer, on the window's own length and not padded to 30 s."""

    def __init__(self, name: str) -> None:
        super().__init__()
        transformers.logging.disable_progress_bar()
        self.encoder = transformers.WhisperModel.from_pretrained(
            name, attn_implementation="eager", dtype=torch.float32
        ).encoder

    def forward(self, decibels: Tensor) -> Tensor:
        encoder, mel = self.encoder, decibels[:, 0].transpose(1, 2) / _DB_PER_UNIT + _LOUDEST
        states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).transpose(1, 2)
        states = states + encoder.embed_positions(torch.arange(states.shape[1]))
        statistics = []
        for layer in encoder.layers:
            states = layer(states, None)
            mean = states.mean(dim=1)
            statistics += [mean, (states - mean[:, None]).square().mean(dim=1).sqrt()]
        return torch.cat(statistics, dim=1)


def export_whisper(recipe: WhisperRecipe, data: TrainingData) -> Network:
    try:
        network = WhisperStatistics(recipe.model).eval()
    except (OSError, ValueError) as error:
        raise RecipeError(f"Cannot load '{recipe.model}' from a folder or from huggingface.co: {error}") from error
    config = network.encoder.config
    grid = data.grid
    wanted = (100 * grid.window_s, config.num_mel_bins)
    found = as_planes(data.noise_frames(), 1).shape[1:]
    if grid.sample_rate != 16_000 or grid.window_s > 30 or not np.allclose(found, wanted, rtol=0, atol=(3, 0)):
        needs = f"a picture of {config.num_mel_bins} mel bands at 100 frames a second"
        raise RecipeError(f"{recipe.model} reads {needs}, from up to 30 s at 16,000 Hz.")
    audio, _ = data.sampler().batch(draw_seeds(data.rng(), 8))
    real = [as_planes(frames[None], _LEAST_FRAMES)[None] for frames in data.frames(audio)]
    graph = export(network, real, any_length=True)
    int8_error = None
    if recipe.precision == "int8":
        graph, int8_error = quantised_if_close(graph, None, real)
    return Network(source=recipe.source, graph=graph, int8_error=int8_error, least_frames=_LEAST_FRAMES)
