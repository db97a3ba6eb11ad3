"""Calms the reference in a wide bracket's shadows.

The networks have seen brackets of up to four stops. A reference whose read noise is further above the other frames'
would leak into the picture, so that much of it is taken out, toward their mean. A finished picture's shadows are
blotchy and off in colour, which the networks would keep as detail, so they get more of this.
"""

from dataclasses import dataclass

import numpy as np

from burstcli.calibration.noise import Noise
from burstcli.registration.sampling import Samples

MOST_RATIO, MOST_PROCESSED_RATIO = 16**2, 4**2  # of the read noise's variances
NOISE_SIGMAS, MOVED_SIGMAS = 7, 11  # noise in crushed blacks has long tails; a larger difference is real, and stays


@dataclass(frozen=True, eq=False)
class Calming:
    before: Noise  # the reference's
    after: Noise
    weights: np.ndarray  # (T - 1, 1, 1, 1) of the other frames
    power: float  # of the variances' ratio, that is left of the noise

    @classmethod
    def of(cls, noises: np.ndarray, processed: bool) -> "Calming | None":
        """None unless the bracket is wide. `noises` is (T, 2)."""
        before, least = Noise(*noises[0].tolist()), float(noises[:, 1].min())
        most = least * (MOST_PROCESSED_RATIO if processed else MOST_RATIO)
        if before.read < 1.5 * most:
            return None
        return cls(before, before._replace(read=most), least / noises[1:, 1, None, None, None], 1 if processed else 0.5)

    def restated(self, noises: np.ndarray) -> np.ndarray:
        return np.array([self.after, *noises[1:]], np.float32)

    def calm(self, samples: Samples) -> None:
        """In place."""
        weights = samples.valid[1:] * self.weights
        total = weights.sum(0)
        shares, shown = (
            part.repeat(samples.block, -2).repeat(samples.block, -1) for part in (weights / (total + 1e-20), total > 0)
        )
        mean = (shares * samples.smooth[1:]).sum(0)
        variance, left = self.before.variance(mean), self.after.variance(mean)
        apart = samples.nearest[0] - mean
        noisy = ((MOVED_SIGMAS - np.abs(apart) / np.sqrt(variance)) / (MOVED_SIGMAS - NOISE_SIGMAS)).clip(0, 1) * shown
        excess = apart * (1 - (left / variance) ** self.power) * noisy
        samples.nearest[0] -= excess
        if samples.smooth is not samples.nearest:
            samples.smooth[0] -= excess
