"""The modified group delay function (Murthy and Gadde 2003)."""

from typing import Literal

import numpy as np

from earbone.frontends.base import Stage, at_unit_power
from earbone.frontends.spectrum import windowed_frames
from earbone.parts import FloatArray, Floats


class GroupDelay(Stage):
    """sign(t) |t|^alpha, where t = Re(X conj(Y)) / S^(2 gamma).

    X and Y are the spectra of x[n] and n x[n], and S is |X| smoothed by keeping its first cepstra.
    """

    kind: Literal["group_delay"] = "group_delay"
    frames_per_s: int
    fft_size: int
    window: FloatArray
    alpha: float
    gamma: float
    lifter: int

    def __call__(self, audio: Floats) -> Floats:
        delays = np.empty((*audio.shape[:2], self.frames_per_s, self.fft_size // 2 + 1), np.float32)
        ramp = np.arange(len(self.window), dtype=np.float32)
        for part, frames in windowed_frames(at_unit_power(audio), self.window, self.frames_per_s):
            x, y = (np.fft.rfft(signal, self.fft_size, norm="ortho") for signal in (frames, frames * ramp))
            cepstra = np.fft.irfft(np.log(x.real**2 + x.imag**2 + 1e-10), norm="ortho")
            cepstra[..., self.lifter : 1 - self.lifter] = 0
            smooth = np.fft.rfft(cepstra, norm="ortho").real
            delay = (x.real * y.real + x.imag * y.imag) * np.exp(-self.gamma * smooth)
            delays[part] = np.copysign(np.abs(delay) ** self.alpha, delay)
        return delays
