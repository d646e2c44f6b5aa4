"""The ComParE feature set, from the `opensmile` package."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from earbone.errors import BundleError
from earbone.frontends.base import Stage, present, ragged, repeated
from earbone.parts import Floats

INSTALL_OPENSMILE = "openSMILE is for research use only. If that is yours: pip install '.[opensmile]'"

_LEAST_S = 0.25  # openSMILE gives NaN for less


class Compare(Stage):
    """The 6,373 functionals as one frame, or the 65 low-level descriptors for every 10 ms."""

    kind: Literal["compare"] = "compare"
    source: str = "audio"
    level: Literal["functionals", "descriptors"] = "functionals"

    def __call__(self, audio: Floats) -> Floats:
        return ragged([self._features(present(channel), audio.shape[-1]) for channel in audio])

    def _features(self, samples: Floats, sample_rate: int) -> Floats:
        if not len(samples):
            return np.empty((0, self._smile.num_features), np.float32)
        samples = repeated(samples - samples.mean(), max(len(samples), int(_LEAST_S * sample_rate)))
        samples *= 0.9 / (np.abs(samples).max() + 1e-30)  # openSMILE rounds to 16 bits
        return np.nan_to_num(np.asarray(self._smile.process_signal(samples, sample_rate), np.float32))

    @cached_property
    def _smile(self) -> Any:
        try:
            import opensmile
        except ImportError as error:
            raise BundleError("missing_extra", f"This bundle needs openSMILE. {INSTALL_OPENSMILE}") from error
        levels = opensmile.FeatureLevel
        level = levels.Functionals if self.level == "functionals" else levels.LowLevelDescriptors
        return opensmile.Smile(opensmile.FeatureSet.ComParE_2016, level)
