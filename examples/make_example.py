"""Writes synthetic-orca.flac: 15 s of generated noise on two channels, with a generated call at 6 s on the second."""

from pathlib import Path

import numpy as np
import soundfile

from earbone_trainer.augmentation.generated import coloured_noise
from earbone_trainer.commands.example_data import SAMPLE_RATE, call

rng = np.random.default_rng(0)
channels = np.stack([coloured_noise(rng, 15 * SAMPLE_RATE) for _ in range(2)])
sound = call(rng)
channels[1, 6 * SAMPLE_RATE :][: len(sound)] += sound
# A low level keeps the file small, and has no effect on the scores.
soundfile.write(Path(__file__).with_name("synthetic-orca.flac"), 0.002 * channels.T, SAMPLE_RATE)
