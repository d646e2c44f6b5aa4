"""From the subsystems' raw outputs to one calibrated output."""

from collections.abc import Mapping

import numpy as np

from earbone.parts import Floats, Part


class Calibration(Part):
    """An affine map onto log odds, or onto the scale of a value."""

    scale: float = 1.0
    offset: tuple[float, ...] = (0.0,)

    def __call__(self, outputs: Floats) -> Floats:
        return np.asarray(outputs * self.scale + np.array(self.offset), np.float32)


class Fusion(Part):
    """Calibrate each subsystem, take the weighted mean, and calibrate that."""

    calibrations: dict[str, Calibration]
    weights: dict[str, float]
    calibration: Calibration = Calibration()

    def calibrate(self, raw: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: calibration(raw[name]) for name, calibration in self.calibrations.items()}

    def fuse(self, calibrated: Mapping[str, Floats]) -> Floats:
        weighted = [calibrated[name] * np.float32(weight) for name, weight in self.weights.items()]
        return self.calibration(np.sum(weighted, axis=0))
