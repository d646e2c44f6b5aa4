"""Fits a bundle's voice finder, and cuts training clips down to what it keeps."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.random import Generator
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from earbone.backends import Linear
from earbone.bundle.manifest import Pretrained
from earbone.parallel import ordered_map, usable_cores
from earbone.parts import Floats
from earbone.progress import progress, say
from earbone.voice.finder import VoiceFinder
from earbone.voice.frames import FRAME, SAMPLE_RATE, Mask, into_frames, levels_db, loud_level_db
from earbone.voice.gate import VoiceGate
from earbone.voice.learned import FFT_SIZE, LearnedVoice, frame_features
from earbone.voice.silero import Silero
from earbone_trainer.augmentation import effects, generated
from earbone_trainer.augmentation.generated import log_uniform
from earbone_trainer.cache import Cache, digest
from earbone_trainer.corpus.clips import Clip
from earbone_trainer.corpus.derived import derived_clip
from earbone_trainer.fitting.filter_banks import filter_bank
from earbone_trainer.recipes.voice import VoiceRecipe

SILERO = Pretrained(name="Silero VAD", licence="MIT")

_SILERO_FILE = "silero_vad/data/silero_vad_16k_sequence.onnx"
_LISTENED_S = 30
_LOUD_RANGE_DB = 15  # a clip's own sound is what lies within this of its loud parts
_LEAST_HEARD = 0.25  # of a clip's own sound, or Silero has missed the clip
_MOST_MISSED = 0.05  # of the clips. A few may be junk, which must not be learned as voice
_SCENES = 600
_SCENE_S = 4


def fit_voice_finder(recipe: VoiceRecipe, clips: Sequence[Clip], seed: int, cache: Cache) -> VoiceFinder:
    """Silero VAD. If it misses many clips, as it does held vowels, those teach a second detector."""
    path = Path(str(distribution("silero-vad").locate_file(_SILERO_FILE)))  # importing it would bring in PyTorch
    finder = VoiceFinder(silero=Silero(graph=path.read_bytes()), longest_pause_s=recipe.longest_pause_s)
    if recipe.learn is False:
        return finder
    key = digest(finder)

    def share_heard(clip: Clip) -> float:
        return float(cache.array(digest(key, "heard", clip.digest), partial(_share_heard, finder, clip)))

    shares = progress(ordered_map(share_heard, clips, usable_cores()), "Listening for speech", len(clips))
    missed = [clip for clip, share in zip(clips, shares, strict=True) if share < _LEAST_HEARD]
    if not missed or (recipe.learn is None and len(missed) < _MOST_MISSED * len(clips)):
        return finder
    say(f"{len(missed)} of {len(clips)} clips hold no running speech, so sounds like theirs count as voice too.")
    key = digest("voice", [clip.digest for clip in missed], seed)
    learned = cache.part(key, LearnedVoice, partial(_learn, missed, seed))
    return finder.model_copy(update={"learned": learned})


def voice_only(clips: Sequence[Clip], finder: VoiceFinder, cache: Cache) -> dict[Clip, Clip]:
    """What the scorer would keep of each clip, and the clip. One with no voice is left out."""
    key = digest(finder)

    def cut(clip: Clip) -> Clip | None:
        return derived_clip(clip, key, lambda: VoiceGate(finder)(clip.pieces()), cache)

    voices = progress(ordered_map(cut, clips, usable_cores()), "Finding the voice", len(clips))
    return {voice: clip for voice, clip in zip(voices, clips, strict=True) if voice}


def _own_sound(levels: Floats) -> Mask:
    return levels > loud_level_db(levels) - _LOUD_RANGE_DB


def _share_heard(finder: VoiceFinder, clip: Clip) -> Floats:
    """On the channel where that is highest."""
    shares = []
    for frames in into_frames(clip.read(0, _LISTENED_S * SAMPLE_RATE)[list(clip.live_channels)]):
        levels = levels_db(frames)
        probabilities, _ = finder.probabilities(frames, levels, None)
        (voiced,) = finder.voiced(probabilities[None], levels[None])
        shares.append(voiced[_own_sound(levels)].mean())
    return np.array(max(shares), np.float32)


def _learn(clips: Sequence[Clip], seed: int) -> LearnedVoice:
    filters = filter_bank("mel", 24, SAMPLE_RATE, FFT_SIZE, 60, SAMPLE_RATE / 2).T.astype(np.float32)
    features = []
    is_voice = []
    for samples, labels in _scenes(clips, np.random.default_rng(seed)):
        known = ~np.isnan(labels)
        features.append(frame_features(into_frames(samples), filters)[known])
        is_voice.append(labels[known])
    perceptron = MLPClassifier((48,), batch_size=512, learning_rate_init=0.005, max_iter=20, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        perceptron.fit(np.concatenate(features), np.concatenate(is_voice))
    layers = zip(perceptron.coefs_, perceptron.intercepts_, strict=True)
    hidden, output = (Linear(weights=weights, bias=bias) for weights, bias in layers)
    return LearnedVoice(filters=filters, hidden=hidden, output=output)


def _scenes(clips: Sequence[Clip], rng: Generator) -> Iterator[tuple[Floats, Floats]]:
    """Samples, and for each frame whether it is voice: 1, 0, or NaN where that is not known."""
    length = _SCENE_S * SAMPLE_RATE
    for _ in range(_SCENES):
        yield _voice_in_a_room(clips[int(rng.integers(len(clips)))], rng)
        noise = generated.room_noise(rng, length, SAMPLE_RATE)
        if rng.random() < 0.5:
            nuisance = generated.nuisance(rng, length, SAMPLE_RATE, glides=False)  # a held vowel glides too
            noise = effects.mixed(nuisance, noise, log_uniform(rng, 0.01, 1))
        yield noise, np.zeros(length // FRAME, np.float32)


def _voice_in_a_room(clip: Clip, rng: Generator) -> tuple[Floats, Floats]:
    length = _SCENE_S * SAMPLE_RATE
    start = int(rng.integers(max(0, min(clip.frames, _LISTENED_S * SAMPLE_RATE) - length) + 1))
    sound = np.nan_to_num(clip.read(start, length)[rng.choice(clip.live_channels)])
    sound = effects.at_speed(sound - sound.mean(), rng.uniform(0.85, 1.15))
    sound = effects.filtered(sound, effects.equaliser(rng, length + 1), 2 * length)
    before, after = rng.integers(SAMPLE_RATE, size=2) * rng.integers(2)
    samples = np.pad(sound, (before, after))

    levels = levels_db(into_frames(samples))
    labels = np.where(_own_sound(levels), 1, np.nan).astype(np.float32)
    labels[levels < loud_level_db(levels) - 2 * _LOUD_RANGE_DB] = 0
    noise = generated.room_noise(rng, len(samples), SAMPLE_RATE)
    return effects.mixed(samples, noise, log_uniform(rng, 0.0003, 0.2)), labels
