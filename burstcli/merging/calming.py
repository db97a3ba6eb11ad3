"""Calms the reference in a wide bracket's shadows.

The networks have seen brackets of up to four stops, and bear six. A reference whose read noise is further above the
other frames' would leak into the picture, so that much of it is taken out, toward their mean. That also takes faint
subjects. A finished picture's shadows are blotchy and off in colour, which the networks would keep as detail, so they
get more of this.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.calibration.noise import Noise
from burstcli.registration.sampling import Samples


def nearby(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), 1.5)


class Manner(NamedTuple):
    most_ratio: float  # of the read noise's variances, that is left alone
    power: float  # of the variances' ratio, that is left of the noise
    moved_sigmas: float  # where a difference is as likely a subject, which stays, as noise


RAW, PROCESSED = Manner(64**2, 0.5, 2.5), Manner(4**2, 1, 4.7)  # noise in crushed blacks has long tails
# Of those: one wild pixel must not speak for its neighbours, nor a bright background show through a dark subject.
MOST_APART = 3**0.5


@dataclass(frozen=True, eq=False)
class Calming:
    before: Noise  # the reference's
    after: Noise
    weights: np.ndarray  # (T - 1, 1, 1, 1) of the other frames
    manner: Manner

    @classmethod
    def of(cls, noises: np.ndarray, processed: bool) -> "Calming | None":
        """None unless the bracket is wide. `noises` is (T, 2)."""
        before, least = Noise(*noises[0].tolist()), float(noises[:, 1].min())
        manner = PROCESSED if processed else RAW
        most = least * manner.most_ratio
        if before.read < 1.5 * most:
            return None
        return cls(before, before._replace(read=most), least / noises[1:, 1, None, None, None], manner)

    def restated(self, noises: np.ndarray) -> np.ndarray:
        return np.array([self.after, *noises[1:]], np.float32)

    def calm(self, samples: Samples) -> None:
        """In place."""
        weights = samples.valid[1:] * self.weights
        total = weights.sum(0)
        shares, shown = (
            part.repeat(samples.block, -2).repeat(samples.block, -1) for part in (weights / (total + 1e-20), total > 0)
        )
        own, mean = samples.nearest[0], (shares * samples.smooth[1:]).sum(0)
        if not shown.all():  # there its own neighbours must serve
            mean = np.where(shown, mean, [nearby(plane) for plane in own])
        variance, apart = self.before.variance(mean), own - mean
        unit = np.sqrt(variance) * self.manner.moved_sigmas
        apart = np.clip(apart, -MOST_APART * unit, MOST_APART * unit)
        # All planes together and over a few pixels, or a subject would keep some colours and lose others.
        moved = nearby(((apart / unit) ** 2).mean(0))
        excess = apart * (1 - (self.after.variance(mean) / variance) ** self.manner.power) / (1 + moved**2)
        samples.nearest[0] -= excess
        if samples.smooth is not samples.nearest:
            samples.smooth[0] -= excess
