"""Tames lamps and windows for the network.

Its errors grow with contrast, so a light hundreds of times brighter than the night round it would scatter
speckle and dark halos. Near such a light, values above a knee that follows the darkness go through
the network as their logarithm. That flattens the light's own detail, which therefore comes from a plain run.
"""

from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from burstcli.calibration.noise import Noise
from burstcli.registration.sampling import Samples
from burstcli.scene import Window

FACTOR = 4  # packed pixels per value of the map
LIGHT_STOPS = 4  # over the darkness beside it, from which something counts as a light
# A large light must also lie this far over that quantile of the picture, or no one would lift the shadows beside it.
WINDOW_STOPS, USUAL_SHARE = 5, 0.35
WINDOW_REACH, DEEPEST_STOPS = 11, 9  # the side of the map's values that share a knee; and how far under the light
OUT_OF_REACH_STOPS = 8
GLARING = 200  # times the knee: the errors of such a light fill its tile
REACH_PX, GLARE_REACH_PX = 20, 100  # of a light's errors, in sensor pixels
# The plain run is right for what has this share of the nearest light; or a smaller share, and is far over the knee.
PLAIN_SHARE, LEAST_PLAIN_SHARE, FAR_OVER = 1 / 16, 1 / 100, 8


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


@dataclass(frozen=True, eq=False)
class Knees:
    stops: np.ndarray  # log2 of the knee

    @classmethod
    def of(cls, colours: np.ndarray, noise: Noise) -> "Knees":
        """`colours` are means of `FACTOR` x `FACTOR` packed pixels."""
        light = colours.max(-1)
        stops = np.log2(np.maximum(light, 0) + np.float32(noise.read**0.5 + noise.shot))
        coded = np.clip((stops + 24) * 8, 0, 255).astype(np.uint8)  # OpenCV's wide median takes bytes only

        def median(side: int) -> np.ndarray:
            return cv2.medianBlur(coded, side).astype(np.float32) / 8 - 24

        def relief(surplus: np.ndarray, reach: int) -> np.ndarray:
            return OUT_OF_REACH_STOPS * np.clip(-cv2.dilate(surplus, square(reach)), 0, 1)

        around = cv2.dilate(median(7), square(3))
        for_lamps = around + relief(stops - around - LIGHT_STOPS, 7)

        even, usual = median(3), float(np.log2(max(np.quantile(light[::2, ::2], USUAL_SHARE), 1e-9)))
        shade, sun = (spread(even, square(WINDOW_REACH)) for spread in (cv2.erode, cv2.dilate))
        surplus = even - np.maximum(shade + LIGHT_STOPS, usual + WINDOW_STOPS)
        for_windows = np.maximum(shade, sun - DEEPEST_STOPS) + relief(surplus, WINDOW_REACH)
        return cls(cv2.GaussianBlur(np.minimum(for_lamps, for_windows), (5, 5), 0).astype(np.float32))

    def over(self, window: Window, zoom: int = 1) -> np.ndarray:
        """The knee over a `window` of packed pixels, at `zoom` values per pixel."""
        step = 1 / (FACTOR * zoom)
        x, y = (start / FACTOR + (step - 1) / 2 for start in window[:2])
        size, flags = (window.width * zoom, window.height * zoom), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        to_map = np.array([[step, 0, x], [0, step, y]])
        return np.exp2(cv2.warpAffine(self.stops, to_map, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def lit_part(self, samples: Samples, window: Window) -> Window | None:
        """The box, within `samples`, that holds every light of the reference frame."""
        excess = reduce(np.maximum, samples.nearest[0]) / self.over(window)
        if (most := excess.max()) > GLARING:
            return window.seen_from(window)
        return Window(*cv2.boundingRect((excess > 4).astype(np.uint8))) if most > 4 else None


def compress(samples: Samples, knee: np.ndarray) -> Samples:
    knees = np.empty_like(samples.nearest[0])  # in the samples' memory order, so that NumPy's loops are long
    knees[:] = knee

    def squeeze(values: np.ndarray) -> np.ndarray:
        excess = np.log(np.maximum(values, knees) / knees)
        excess *= knees
        return np.add(excess, np.minimum(values, knees), out=excess)

    return samples.with_values(squeeze)


def beyond(values: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """0 up to `limit`, and 1 from twice that."""
    return np.clip(values / limit - 1, 0, 1)


def surround_lights(plain: np.ndarray, tamed: np.ndarray, knee: np.ndarray, scale: int) -> None:
    """In place on `plain` (3, H, W): the dark pixels near a light come from the run on compressed samples."""

    def widened(values: np.ndarray, reach_px: int) -> np.ndarray:
        return cv2.dilate(values, square(2 * reach_px * scale + 1))

    light = plain.max(0)
    peak = np.maximum(widened(light, 2), knee)
    expanded = np.minimum(tamed, knee) * np.exp(np.clip(tamed / knee - 1, 0, 20))
    np.minimum(expanded, peak, out=expanded)  # the exponential would blow an overshoot up
    tamed_light = expanded.max(0)
    lit = beyond(tamed_light, 2 * knee)
    near = cv2.blur(widened(lit, REACH_PX), (4 * scale + 1,) * 2)
    if (glare := beyond(light, GLARING / 2 * knee)).any():
        near = np.maximum(near, cv2.blur(widened(glare, GLARE_REACH_PX), (16 * scale + 1,) * 2))

    nearest_light = np.maximum(widened(light, REACH_PX), knee)
    within = np.maximum.reduce(
        [
            beyond(light, peak / 5) * lit,
            beyond(light, np.maximum(FAR_OVER * knee, LEAST_PLAIN_SHARE * nearest_light)) * lit,
            beyond(np.minimum(light, tamed_light), PLAIN_SHARE * nearest_light),
        ]
    )
    plain += (expanded - plain) * (near * (1 - within))
