"""The tone curve: scene-linear sRGB to display sRGB."""

from collections.abc import Sequence

import cv2
import numpy as np

RAW_GREY = 0.09  # cameras expose middle grey about 3.5 stops under saturation
DISPLAY_GREY = 0.2  # linear
_CONTRAST = 1.35  # log-log slope in the shadows
_KEPT_SATURATION = 0.4
_KNEE = 0.5  # where the shoulder of an already rendered picture starts
_LOWEST_WHITE = 0.7  # any nearer to middle grey, and the curve would lose its shoulder
_LAST_ENTRY, _LEAST_LIGHT = 65535, 1e-16


class ToneCurve:
    """Takes `white` to display white and keeps middle grey, so a higher white only lengthens the shoulder.

    The table is indexed by the square root of the light, which is cheap and gives the shadows fine steps.
    """

    def __init__(self, white: float, *, rendered: bool) -> None:
        self._white = max(white, 1.0 if rendered else _LOWEST_WHITE)
        self._rendered = rendered
        light = np.linspace(0, 1, _LAST_ENTRY + 1) ** 2 * self._white
        curve = _shoulder if rendered else _film_curve
        self._table = encode_srgb(curve(light, self._white)).astype(np.float32)

    def __call__(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        """Three (h, w) float32 planes, which are overwritten, to (h, w, 3) in 0..1."""
        for plane in planes:
            cv2.sqrt(plane.clip(_LEAST_LIGHT, self._white, out=plane), plane)
        if self._rendered:
            return cv2.merge([self._look_up(plane) for plane in planes])
        # The curve acts on the highest and lowest channel; the third keeps its place between them, and so the hue.
        red, green, blue = planes
        low, high = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
        floor, stretch = self._look_up(low), self._look_up(high)
        # The shoulder alone would bleach skies and coloured lamps: go part of the way back to their saturation.
        saturated = stretch * low
        saturated /= high
        floor = cv2.min(floor, cv2.addWeighted(floor, 1 - _KEPT_SATURATION, saturated, _KEPT_SATURATION, 0))
        stretch -= floor
        high -= low
        high += _LEAST_LIGHT
        stretch /= high
        for plane in planes:
            plane -= low
            plane *= stretch
            plane += floor
        return cv2.merge(planes)

    def _look_up(self, roots: np.ndarray) -> np.ndarray:
        entries = cv2.addWeighted(roots, _LAST_ENTRY / self._white**0.5, roots, 0, 0, dtype=cv2.CV_16U)
        return cv2.LUT(entries, self._table)


def _film_curve(light: np.ndarray, white: float) -> np.ndarray:
    """An S-curve through middle grey and white."""
    power, grey, top = light**_CONTRAST, RAW_GREY**_CONTRAST, white**_CONTRAST
    half = grey * (1 - DISPLAY_GREY) / (DISPLAY_GREY - grey / top)
    return power * (1 + half / top) / (power + half)


def _shoulder(light: np.ndarray, white: float) -> np.ndarray:
    """Changes nothing below the knee, and nothing at all when white is 1."""
    over = np.maximum(light - _KNEE, 0)
    return np.minimum(light, _KNEE) + over / (1 + over * (1 / (1 - _KNEE) - 1 / (white - _KNEE)))


def encode_srgb(linear: np.ndarray) -> np.ndarray:
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
