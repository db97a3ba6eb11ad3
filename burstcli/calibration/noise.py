"""A frame's noise, as a variance that grows with the light."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from burstcli.burst import PackedFrame

PROFILE_TOLERANCE = 4  # a file's noise profile that is off by more than this factor is not believed


class Noise(NamedTuple):
    """Variance = shot * value + read, for values with black at 0 and white at 1."""

    shot: float
    read: float

    def variance(self, value: np.ndarray | float) -> np.ndarray:
        return self.shot * np.maximum(value, 0) + self.read

    def times(self, factor: float) -> "Noise":
        """With that much more variance."""
        return Noise(self.shot * factor, self.read * factor)


def believed(profile: tuple[float, float] | None, measured: Noise, level: float) -> Noise:
    """The file's own profile, unless the pixels at `level` plainly contradict it."""
    if profile is None:
        return measured
    stated = Noise(max(profile[0], 0), max(profile[1], 1e-12))
    ratio = float(stated.variance(level) / measured.variance(level))
    return stated if 1 / PROFILE_TOLERANCE < ratio < PROFILE_TOLERANCE else measured


def noise_by_frame(noise: Noise, frames: Sequence[PackedFrame]) -> np.ndarray:
    """(T, 2): the first frame's `noise` carried to each frame, at the first frame's exposure."""
    base_iso = frames[0].iso
    ratios = [(frame.iso / base_iso if frame.iso and base_iso else 1) / frame.gain[1] for frame in frames]
    return np.array([(noise.shot * ratio, noise.read * ratio**2) for ratio in ratios], np.float32)
