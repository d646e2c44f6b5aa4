"""A known signal and its scores, which show on loading that this machine computes what the trainer did."""

from typing import Self

import numpy as np

from earbone.audio.blocks import to_full_scale
from earbone.model import Model
from earbone.parts import Array, Floats, Part

_PROBE_S = 2
_RELATIVE_TOLERANCE = 0.05  # the signal is unlike speech, so some models give it very large outputs


class Probe(Part):
    samples: Array
    """16-bit, at the model's sample rate."""
    expected: dict[str, list[float]]
    """Each subsystem's calibrated outputs."""
    tolerance: float = 0.25
    """Processors round differently, and int8 turns that into a visible difference."""

    @classmethod
    def of(cls, model: Model) -> Self:
        """A loud harmonic glide in noise, which drives the network's arithmetic hard."""
        rate = model.embedder.grid.sample_rate
        time = np.arange(_PROBE_S * rate) / rate
        phase = 2 * np.pi * np.cumsum(0.04 + 0.02 * np.sin(3 * time))
        glide = sum(np.sin(n * phase) / n for n in range(1, 8)) * (abs(time - 1) < 0.5)
        noise = np.random.default_rng(0).normal(size=len(time))
        samples = (8000 * glide + 200 * noise).astype(np.int16)
        outputs = _outputs(model, samples)
        return cls(samples=samples, expected={name: output.tolist() for name, output in outputs.items()})

    def failures(self, model: Model) -> list[str]:
        """The subsystems that do not give what is expected."""
        return [
            name
            for name, outputs in _outputs(model, self.samples).items()
            if not np.allclose(outputs, self.expected[name], rtol=_RELATIVE_TOLERANCE, atol=self.tolerance)
        ]


def _outputs(model: Model, samples: Array) -> dict[str, Floats]:
    grid = model.embedder.grid
    audio = grid.into_seconds(to_full_scale(samples)[None])
    raw, _ = model.raw_outputs(audio, grid.windows(1), live=[0])
    return {name: outputs[0, 0] for name, outputs in model.fusion.calibrate(raw).items()}
