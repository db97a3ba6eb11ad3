"""Tames small lights for the network.

Its errors grow with contrast, so a lamp hundreds of times brighter than the night round it would scatter
speckle and dark halos. Near such a light, values above a knee that follows the local brightness go through
the network as their logarithm. That flattens the light's own detail, which therefore comes from a plain run.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.noise import Noise
from burstcli.calibration.survey import block_colours
from burstcli.registration.sampling import Samples
from burstcli.scene import Window

FACTOR = 4  # packed pixels per value of the map
LAMP_STOPS = 4  # over its surroundings, from which a spot counts as a light
OUT_OF_REACH_STOPS = 8


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


@dataclass(frozen=True, eq=False)
class Knees:
    stops: np.ndarray  # log2 of the knee

    @classmethod
    def of(cls, reference: PackedFrame, noise: Noise) -> "Knees":
        light = block_colours(reference, FACTOR).max(-1)
        stops = np.log2(np.maximum(light, 0) + np.float32(noise.read**0.5 + noise.shot))
        coded = np.clip((stops + 24) * 8, 0, 255).astype(np.uint8)  # OpenCV's wide median takes bytes only
        around = cv2.dilate(cv2.medianBlur(coded, 7), square(3)).astype(np.float32) / 8 - 24
        contrast = cv2.dilate(stops - around, square(7))
        relief = OUT_OF_REACH_STOPS * np.clip(LAMP_STOPS - contrast, 0, 1)
        return cls(cv2.GaussianBlur(around + relief, (5, 5), 0).astype(np.float32))

    def over(self, window: Window, zoom: int = 1) -> np.ndarray:
        """The knee over a `window` of packed pixels, at `zoom` values per pixel."""
        step = 1 / (FACTOR * zoom)
        x, y = (start / FACTOR + (step - 1) / 2 for start in window[:2])
        size, flags = (window.width * zoom, window.height * zoom), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        to_map = np.array([[step, 0, x], [0, step, y]])
        return np.exp2(cv2.warpAffine(self.stops, to_map, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def lit_part(self, samples: Samples, window: Window) -> Window | None:
        """The box, within `samples`, that holds every light of the reference frame."""
        lit = reduce(np.maximum, samples.nearest[0]) > 4 * self.over(window)
        return Window(*cv2.boundingRect(lit.astype(np.uint8))) if lit.any() else None


def compress(samples: Samples, knee: np.ndarray) -> Samples:
    knees = np.empty_like(samples.nearest[0])  # in the samples' memory order, so that NumPy's loops are long
    knees[:] = knee

    def squeeze(values: np.ndarray) -> np.ndarray:
        excess = np.log(np.maximum(values, knees) / knees)
        excess *= knees
        return np.add(excess, np.minimum(values, knees), out=excess)

    return samples.with_values(squeeze)


def surround_lights(plain: np.ndarray, tamed: np.ndarray, knee: np.ndarray, scale: int) -> None:
    """In place on `plain` (3, H, W): the dark pixels near a light come from the run on compressed samples."""
    light = plain.max(0)
    peak = cv2.dilate(light, square(4 * scale + 1))
    expanded = np.minimum(tamed, knee) * np.exp(np.clip(tamed / knee - 1, 0, 20))
    np.minimum(expanded, np.maximum(peak, knee), out=expanded)  # the exponential would blow an overshoot up
    lit = np.clip(expanded.max(0) / (2 * knee) - 1, 0, 1)
    near = cv2.blur(cv2.dilate(lit, square(40 * scale + 1)), (4 * scale + 1,) * 2)
    within = np.clip(light / np.maximum(peak, knee) * 5 - 1, 0, 1) * lit
    plain += (expanded - plain) * (near * (1 - within))
