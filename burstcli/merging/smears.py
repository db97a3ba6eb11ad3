"""Keeps a subject that moved during some exposures as sharp as the reference shows it.

`steadying` knows one blur for each frame. Here a frame counts for less wherever its slopes are weaker than the
reference's, in any direction, by more than they usually are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from burstcli.burst import block_mean, grey_image
from burstcli.calibration.noise import Noise
from burstcli.merging.lights import square
from burstcli.merging.steadying import detail_power
from burstcli.merging.tiling import GRID
from burstcli.registration.sampling import Samples

SOFTENING = np.array([1, 2, 1], np.float32) / 4  # takes the colours out of a mosaic
SLOPE = np.convolve(SOFTENING, np.array([-0.5, 0, 0.5], np.float32))
DIRECTIONS = np.array([(1, 0, 0), (0, 0, 1), (0.5, 1, 0.5), (0.5, -1, 0.5)], np.float32)  # from xx, xy and yy
NOISE_IN_SLOPES = SOFTENING @ SOFTENING * (SLOPE @ SLOPE)
WINDOW = 3.0  # sigma, in blocks of `GRID` packed pixels
LEAST_SHOWN = 0.2  # of the slopes nearby; a frame that shows less of them is judged more mildly
# What a sharp frame may lack: shares of the power, of the noise's power, and of their geometric mean.
TOLERANCE, NOISE_DOUBT, CHANCE = 0.07, 0.2, 0.15
DISTRUST, NOISE_IN_DETAIL = 1000, 0.05
CLEAR = 0.5  # the noise's share, under which slopes tell what a frame usually lacks


def slope_power(planes: np.ndarray) -> np.ndarray:
    """(h / GRID, w / GRID, directions). On the mosaic, since whole cells alias, and differently in each frame."""
    mosaic = grey_image(planes)
    gx, gy = cv2.sepFilter2D(mosaic, -1, SLOPE, SOFTENING), cv2.sepFilter2D(mosaic, -1, SOFTENING, SLOPE)
    return np.dstack([block_mean(a * b, 2 * GRID) for a, b in ((gx, gx), (gx, gy), (gy, gy))]) @ DIRECTIONS.T


def pooled(values: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), WINDOW).reshape(values.shape)


def lacks(samples: Samples, noises: Sequence[Noise]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each other frame, as shares of the reference's `slope_power`: what is missing, and the stronger noise."""
    kept = NOISE_IN_SLOPES * 4 / samples.nearest.shape[1]
    lights = [block_mean(planes.mean(0), GRID)[..., None].clip(0) for planes in samples.nearest]
    own_noise = kept * noises[0].variance(lights[0])
    own = slope_power(samples.nearest[0]) - own_noise
    least = np.maximum(LEAST_SHOWN * pooled(own), 1e-14)
    for index in range(1, len(lights)):
        variance = noises[index].variance(lights[0])
        # Next to what is clipped or hidden, slopes say nothing.
        valid = cv2.erode(samples.valid[index, 0], square(3))
        shown = (block_mean(valid, GRID) ** 4 * (block_mean(np.sign(valid), GRID) == 1))[..., None]
        ours, its = (pooled((lights[i] + 0.2 * np.sqrt(variance)) * shown) + 1e-9 for i in (0, index))
        shaded = np.maximum(ours / its, 1) ** 2  # a passing shadow weakens slopes too
        missing = pooled((own - (slope_power(samples.nearest[index]) - kept * variance) * shaded) * shown)
        signal = np.maximum(pooled(own * shown), least)
        yield missing / signal, pooled(np.maximum(own_noise, kept * variance)) / signal


@dataclass(frozen=True, eq=False)
class Unsmearing:
    noises: Sequence[Noise]
    usual: np.ndarray  # (T - 1, directions): what each frame lacks everywhere

    @classmethod
    def of(cls, probes: Sequence[Samples], noises: Sequence[Noise]) -> "Unsmearing":
        usual = np.zeros((len(noises) - 1, len(DIRECTIONS)), np.float32)
        for row, *found in zip(usual, *(lacks(samples, noises) for samples in probes), strict=True):
            lack, noisy = np.hstack([np.reshape(pair, (2, -1, len(row))) for pair in found])
            for direction, clear in enumerate(noisy.T < CLEAR):
                row[direction] = np.median(lack[clear, direction]) if clear.any() else 0
        return cls(noises, usual.clip(0, 1))

    def weigh(self, samples: Samples) -> None:
        """In place."""
        power, level = detail_power(samples.nearest[0])
        own_noise = self.noises[0].variance(level)
        detail = np.maximum(power - NOISE_IN_DETAIL * own_noise, 0)
        found = zip(lacks(samples, self.noises), self.usual, samples.valid[1:, 0], self.noises[1:], strict=True)
        for (lack, noisy), usual, valid, noise in found:
            loss = (lack - usual - TOLERANCE - NOISE_DOUBT * noisy - CHANCE * np.sqrt(noisy)).clip(0, 1) ** 2
            if loss.any():
                variance = np.maximum(noise.variance(level), own_noise)
                valid /= 1 + DISTRUST * cv2.resize(loss.mean(2), valid.shape[::-1]) * detail / variance
