"""Sea with the sound of a boat or an instrument in it. These are written apart from the trainer's generators."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from earbone_trainer.augmentation import effects
from earbone_trainer.augmentation.generated import rms
from sounds import MODEL_RATE

LENGTH = 8 * MODEL_RATE
TIME = np.arange(LENGTH) / MODEL_RATE
START_S = 2


def tone(rng: Generator, pitch_hz: np.ndarray | float, partials: int) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(np.broadcast_to(pitch_hz, LENGTH)) / MODEL_RATE
    slope = rng.uniform(0, 1.5)
    numbers = [number for number in range(1, partials + 1) if number * np.max(pitch_hz) < 0.49 * MODEL_RATE]
    return sum(np.sin(k * phase + rng.uniform(0, 2 * np.pi)) * rng.lognormal(0, 0.5) / k**slope for k in numbers)


def lasting(seconds: float) -> np.ndarray:
    return abs(TIME - START_S - seconds / 2) < seconds / 2


def echoing(rng: Generator, sound: np.ndarray) -> np.ndarray:
    response = effects.reverberation(rng, LENGTH, MODEL_RATE)
    return effects.filtered(sound, response, LENGTH) * (TIME > START_S)


def whine(rng: Generator) -> np.ndarray:
    return tone(rng, rng.uniform(400, 2000), rng.integers(2, 9)) * lasting(rng.uniform(0.4, 3))


def disk(rng: Generator) -> np.ndarray:
    speed = np.clip((TIME - START_S) / rng.uniform(1.5, 4), 0.05, 1)
    return tone(rng, rng.uniform(500, 2000) * speed, 5) * lasting(rng.uniform(4, 6))


def outboard(rng: Generator) -> np.ndarray:
    speed = 1 + 0.8 / (1 + np.exp((4 - TIME) * rng.uniform(1, 4)))
    return tone(rng, rng.uniform(80, 300) * speed, 30)


def propeller(rng: Generator) -> np.ndarray:
    pitch = rng.uniform(300, 1500) * (1 + 0.01 * np.sin(4 * np.pi * TIME))
    return tone(rng, pitch, 4) * np.sin(np.pi * rng.uniform(1, 4) * TIME) ** 4


def modem(rng: Generator) -> np.ndarray:
    symbols = rng.choice(np.linspace(3000, 6000, 8), 200).repeat(rng.integers(640, 3000))
    return tone(rng, symbols[:LENGTH], 1) * lasting(rng.uniform(1, 4))


def calibration(rng: Generator) -> np.ndarray:
    return tone(rng, 1000 * np.floor(TIME - 1).clip(min=1), 1) * lasting(rng.uniform(4, 6))


def sonar(rng: Generator) -> np.ndarray:
    sweep_then_two_notes = np.select([TIME < 2.5, TIME < 3], [600 * (TIME - START_S).clip(min=0), 500], 700)
    return echoing(rng, tone(rng, rng.uniform(2500, 4000) + sweep_then_two_notes, 1) * lasting(1.5))


def horn(rng: Generator) -> np.ndarray:
    return echoing(rng, tone(rng, rng.uniform(150, 600), 20) * lasting(rng.uniform(1, 3)))


def added(kind: Callable[[Generator], np.ndarray], rng: Generator, sea: np.ndarray) -> np.ndarray:
    """At -12 to 15 dB. The sea is measured by its differences, which plays down rumble."""
    sound = kind(rng)
    return sea + sound / rms(sound[sound != 0]) * rms(np.diff(sea)) * 10 ** (rng.uniform(-12, 15) / 20)


def mirrored(rng: Generator, sea: np.ndarray) -> np.ndarray:
    """Less its echo off the surface, as if it came from a boat that passes."""
    distance = np.hypot(1, (TIME - rng.uniform(0, 8)) / rng.uniform(2, 10))
    delay_s = rng.uniform(0.0005, 0.004) / distance
    return sea - 0.9 * np.interp(TIME - delay_s, TIME, sea)


MACHINES: dict[str, Callable[[Generator, np.ndarray], np.ndarray]] = {
    "a recorder's whine": partial(added, whine),
    "a disk that spins up": partial(added, disk),
    "calibration tones": partial(added, calibration),
    "an acoustic modem": partial(added, modem),
    "an outboard that speeds up": partial(added, outboard),
    "a singing propeller": partial(added, propeller),
    "the bands of a passing boat": mirrored,
    "a naval sonar": partial(added, sonar),
    "a horn": partial(added, horn),
}
