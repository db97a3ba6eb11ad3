"""Leaves a frame out where it shows something else than the reference: a subject passed, or was not followed.

The networks judge that in small windows, and let a faint ghost through where it is smooth. Wider means show it plainly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, Kind, block_mean
from burstcli.calibration.noise import Noise
from burstcli.registration.sampling import Samples

BLOCK, SIGMA = 2, 1.4  # packed pixels, and such blocks
CHANCE = 6 / (4 * np.pi * (BLOCK * SIGMA) ** 2)  # of a sample's variance: six times what the means keep
LIGHT_CHANGE, TEXTURE_LEAK = 0.02, 0.005  # what else may differ: shares of the light, and of the detail's power
USUAL_TIMES = 8  # a frame's median surprise, that is still no ghost
LEFT_OUT = 3  # the surprise at which a frame no longer counts; up to 1 it counts in full


def surprises(samples: Samples, kind: Kind, noises: Sequence[Noise]) -> np.ndarray:
    """(T - 1, h / BLOCK, w / BLOCK): each other frame's squared difference from the first, over what is allowed."""
    colours = PLANE_COLOURS[kind].ravel()
    groups = [np.flatnonzero(colours == colour) for colour in np.unique(colours)]

    def means(planes: np.ndarray) -> np.ndarray:
        blocks = np.stack([block_mean(plane, BLOCK) for plane in planes])
        return np.stack([cv2.GaussianBlur(blocks[group].mean(0), (0, 0), SIGMA) for group in groups])

    reference = samples.smooth[0]
    light = means(reference)
    detail = means(np.stack([plane - cv2.GaussianBlur(plane, (5, 5), 0) for plane in reference]) ** 2)
    # Fine detail aliases differently in each frame, also in a colour whose samples missed it in the first.
    allowed = (LIGHT_CHANGE * light) ** 2 + TEXTURE_LEAK * detail.max(0) + 1e-14
    chance = np.array([CHANCE / len(group) for group in groups], np.float32)[:, None, None]
    first = noises[0].variance(light)
    return np.stack(
        [
            np.mean(means((frame - reference) * valid) ** 2 / (chance * (first + noise.variance(light)) + allowed), 0)
            for frame, valid, noise in zip(samples.smooth[1:], samples.valid[1:], noises[1:], strict=True)
        ]
    )


@dataclass(frozen=True, eq=False)
class Deghosting:
    kind: Kind
    noises: Sequence[Noise]
    tolerances: np.ndarray  # (T - 1,) over 1 for a frame that differs everywhere, as under banding or changing light

    @classmethod
    def of(cls, probes: Sequence[Samples], kind: Kind, noises: Sequence[Noise]) -> "Deghosting":
        found = np.hstack([surprises(samples, kind, noises).reshape(len(noises) - 1, -1) for samples in probes])
        return cls(kind, noises, np.maximum(1, USUAL_TIMES * np.median(found, 1)))

    def weigh(self, samples: Samples) -> None:
        """In place."""
        found = surprises(samples, self.kind, self.noises)
        for valid, surprise, tolerance in zip(samples.valid[1:, 0], found, self.tolerances, strict=True):
            valid *= cv2.resize(((LEFT_OUT - surprise / tolerance) / (LEFT_OUT - 1)).clip(0, 1), valid.shape[::-1])
