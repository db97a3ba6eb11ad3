"""Keeps a subject that moved during some exposures as sharp as the reference shows it.

`steadying` knows one blur for each frame. Here a frame counts for less wherever its slopes are weaker than the
reference's, in any direction, by more than they usually are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from burstcli.burst import block_mean
from burstcli.calibration.noise import Noise
from burstcli.merging.steadying import detail_power
from burstcli.merging.tiling import GRID
from burstcli.registration.sampling import Samples

SOFTENING = np.array([1, 6, 1], np.float32) / 8
SLOPE = np.convolve(SOFTENING, np.array([-0.5, 0, 0.5], np.float32))
NOISE_IN_SLOPE = float(SOFTENING @ SOFTENING * (SLOPE @ SLOPE)) / 4  # of one sample's variance, in a mean of four
DIRECTIONS = np.array([(1, 0, 0), (0, 0, 1), (0.5, 1, 0.5), (0.5, -1, 0.5)], np.float32)  # from xx, xy and yy
WINDOW = 3.0  # sigma, in blocks of `GRID` packed pixels
CHANCE, TOLERANCE = 0.05, 0.08  # what a sharp frame may lack: shares of the noise's cross term, and of the power
DISTRUST, NOISE_IN_DETAIL = 1500, 0.05
LEAST_SHOWN = 0.2
CLEAR = 2  # times the noise's power, from which slopes tell what a frame usually lacks


def slope_power(planes: np.ndarray) -> np.ndarray:
    """(h / GRID, w / GRID, directions)."""
    grey = planes.mean(0)
    gx, gy = cv2.sepFilter2D(grey, -1, SLOPE, SOFTENING), cv2.sepFilter2D(grey, -1, SOFTENING, SLOPE)
    return np.dstack([block_mean(a * b, GRID) for a, b in ((gx, gx), (gx, gy), (gy, gy))]) @ DIRECTIONS.T


def lacks(samples: Samples, noises: Sequence[Noise]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each other frame, shaped as `slope_power`: the share of it that is missing, and the noise's share."""

    def pooled(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (0, 0), WINDOW)

    def light_of(planes: np.ndarray) -> np.ndarray:
        return block_mean(planes.mean(0), GRID)[..., None].clip(0)

    light = light_of(samples.nearest[0])
    own_noise = NOISE_IN_SLOPE * noises[0].variance(light)
    own = slope_power(samples.nearest[0]) - own_noise
    least = np.maximum(LEAST_SHOWN * pooled(own), 1e-14)
    for planes, valid, noise in zip(samples.nearest[1:], samples.valid[1:, 0], noises[1:], strict=True):
        shown, its_noise = block_mean(valid, GRID)[..., None] ** 2, NOISE_IN_SLOPE * noise.variance(light)
        floor = np.sqrt(own_noise + its_noise) + 1e-7
        relit = (pooled((light + floor) * shown) + 1e-9) / (pooled((light_of(planes) + floor) * shown) + 1e-9)  # a shadow weakens slopes too
        signal = np.maximum(pooled(own * shown), least)
        missing = pooled((own - (slope_power(planes) - its_noise) * np.maximum(relit, 1)[..., None] ** 2) * shown)
        yield missing / signal, pooled((own_noise + its_noise) / 2)[..., None] / signal


@dataclass(frozen=True, eq=False)
class Unsmearing:
    noises: Sequence[Noise]
    usual: np.ndarray  # (T - 1, directions): what each frame lacks everywhere

    @classmethod
    def of(cls, probes: Sequence[Samples], noises: Sequence[Noise]) -> "Unsmearing":
        usual = np.zeros((len(noises) - 1, len(DIRECTIONS)), np.float32)
        for row, *found in zip(usual, *(lacks(samples, noises) for samples in probes), strict=True):
            clear = np.concatenate([lack[noise.max(2) < 1 / CLEAR] for lack, noise in found])
            if len(clear):
                row[:] = np.median(clear, 0).clip(0, 1)
        return cls(noises, usual)

    def weigh(self, samples: Samples) -> None:
        """In place."""
        power, level = detail_power(samples.nearest[0])
        detail = np.maximum(power - NOISE_IN_DETAIL * self.noises[0].variance(level), 0)
        found = zip(lacks(samples, self.noises), self.usual, samples.valid[1:, 0], self.noises[1:], strict=True)
        for (lack, noisy), usual, valid, noise in found:
            loss = (lack - usual - TOLERANCE - CHANCE * np.sqrt(noisy * (8 + 4 * noisy))).clip(0, 1) ** 2
            if loss.any():
                valid /= 1 + DISTRUST * cv2.resize(loss.mean(2), valid.shape[::-1]) * detail / noise.variance(level)
