"""Exports a frozen Whisper, wav2vec2, HuBERT or WavLM encoder. An embedding is every layer's mean and deviation."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import ModelCard
from torch import Tensor, nn
from torch.nn import functional

from earbone.bundle.manifest import Pretrained
from earbone.encoders import Network
from earbone.encoders.network import as_planes
from earbone.frontends.base import AUDIO
from earbone_trainer.augmentation.sampler import draw_seeds
from earbone_trainer.augmentation.training_data import TrainingData
from earbone_trainer.errors import RecipeError
from earbone_trainer.networks.export import export, quantised_if_close
from earbone_trainer.networks.fitted import NO_LICENCE, FittedEncoder
from earbone_trainer.recipes.encoders import SpeechEncoderRecipe

_SAMPLE_RATE = 16_000
_WAVEFORM_MODELS = ("wav2vec2", "hubert", "wavlm")
_UNUSED_WEIGHTS = ("decoder.", "masked_spec_embed")
_CHECK_EXAMPLES = 8
_LOUDEST = 1.4  # Whisper's input for the loudest cell of speech at an ordinary level
_DB_PER_UNIT = 40


def _statistics(layers: Iterable[Tensor]) -> Tensor:
    """From each layer's (batch, steps, features). A product averages the steps far faster than ReduceMean does."""
    statistics = []
    for states in layers:
        shares = states.new_ones(1, states.shape[1]) / states.shape[1]
        mean = shares @ states
        statistics += [mean, (shares @ (states - mean).square()).sqrt()]
    return torch.cat(statistics, dim=2)[:, 0]


class _WhisperStatistics(nn.Module):
    """On the window's own length, and not padded to 30 s."""

    least_frames = 8

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model.encoder

    def forward(self, decibels: Tensor) -> Tensor:
        encoder = self.encoder
        mel = decibels[:, 0].transpose(1, 2) / _DB_PER_UNIT + _LOUDEST
        states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).transpose(1, 2)
        states = states + encoder.embed_positions(torch.arange(states.shape[1]))
        layers = []
        for layer in encoder.layers:
            states = layer(states, None)
            layers.append(states)
        return _statistics(layers)


class _WaveformStatistics(nn.Module):
    """From (batch, 1, samples), which it brings to unit variance, so that the level has no say."""

    least_frames = 1600

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, samples: Tensor) -> Tensor:
        centred = samples[:, 0] - samples.mean(dim=2)
        centred = centred / (centred.abs().amax(dim=1, keepdim=True) + 1e-30)  # so that no square underflows
        levelled = centred / (centred.square().mean(dim=1, keepdim=True).sqrt() + 1e-9)
        _, *layers = self.model(levelled, output_hidden_states=True).hidden_states
        return _statistics(layers)


def export_speech_encoder(recipe: SpeechEncoderRecipe, data: TrainingData) -> FittedEncoder:
    if data.grid.sample_rate != _SAMPLE_RATE:
        raise RecipeError(f"{recipe.model} takes audio at 16,000 Hz. Set grid.sample_rate to that.")
    model = _load(recipe.model)
    network: _WhisperStatistics | _WaveformStatistics
    if model.config.model_type in _WAVEFORM_MODELS:
        network = _WaveformStatistics(model)
        data = replace(data, source=AUDIO)
    else:
        network = _WhisperStatistics(model)
        _require_whisper_input(recipe.model, model.config.num_mel_bins, data)

    audio, _ = data.sampler(augmented=False).batch(draw_seeds(data.rng(), _CHECK_EXAMPLES))
    real = [as_planes(frames[None], network.least_frames)[None] for frames in data.frames(audio)]
    graph = export(network.eval(), real, any_length=True)
    int8_error = None
    if recipe.precision == "int8":
        graph, int8_error = quantised_if_close(graph, None, real)
    encoder = Network(source=data.source, graph=graph, int8_error=int8_error, least_frames=network.least_frames)
    return FittedEncoder(encoder=encoder, pretrained=_origin(recipe.model))


def _load(name: str) -> Any:
    """Transformers would fill any weight that it does not find with random numbers."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        kind = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False).model_type
        if kind not in ("whisper", *_WAVEFORM_MODELS):
            raise RecipeError(f"'{name}' is a {kind} model. Name a Whisper, wav2vec2, HuBERT or WavLM model.")
        model, loading = transformers.AutoModel.from_pretrained(
            name, attn_implementation="eager", dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    except RecipeError:
        raise
    except Exception as error:  # each format of weights has errors of its own
        raise RecipeError(f"Cannot load '{name}' from a folder or from huggingface.co: {error}") from error
    missing = sorted(key for key in loading["missing_keys"] if not key.startswith(_UNUSED_WEIGHTS))
    if missing:
        raise RecipeError(f"'{name}' lacks {len(missing)} of its weights, such as {missing[0]}. Name a whole model.")
    return model


def _require_whisper_input(name: str, bands: int, data: TrainingData) -> None:
    _, *shape = as_planes(data.noise_frames(), 1).shape
    wanted = (100 * data.grid.window_s, bands)
    if data.grid.window_s > 30 or len(shape) != 2 or not np.allclose(shape, wanted, rtol=0, atol=(3, 0)):
        raise RecipeError(f"{name} reads a picture of {bands} mel bands at 100 frames a second, from up to 30 s.")


def _origin(name: str) -> Pretrained:
    folder = Path(name)
    try:
        licence = ModelCard.load(folder / "README.md" if folder.is_dir() else name).data.get("license")
    except Exception:  # there is no card, or it cannot be fetched or read
        licence = None
    return Pretrained(name=folder.resolve().name if folder.is_dir() else name, licence=str(licence or NO_LICENCE))
