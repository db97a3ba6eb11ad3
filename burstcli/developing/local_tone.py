"""Local tone mapping for a lifted scene or a bracket.

The gain of a pixel follows the mean brightness of its neighbours of similar brightness (Durand and Dorsey, 2002), so
texture keeps its contrast, and a lamp does not darken the wall behind it. The gains are planned from the preview as a
grid over position and brightness, and read per pixel.
"""

import math
from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from burstcli.developing.grids import Place, cell_coordinates, centres, interpolate, ramp, shrink
from burstcli.developing.lift import LUMA

_SIDE_PX = 192
_CELLS = 24  # along the frame's longer side
_SPATIAL_SIGMA_CELLS = 1.5
_RANGE_SIGMA_STOPS = 0.7
_LEVELS_PER_STOP = 4
# Brightness is in stops from middle grey, after the lift.
_DARKEST = -8.0
_RAW_KNEE, _RENDERED_KNEE = 1.7, 0.7  # from here on highlights are held back; a RAW frame also has the film curve
_SHADOW_BOOST = 0.9
_KEPT_BY_WHITE = 0.25  # the share of the brightening that the sensor's white still gets
_LEAST_CONTRAST = 0.25
_COLOURLESS_BELOW = -4.5  # what colour is left here is mostly noise and black-level error


class LocalTone:
    """Works on linear sRGB, already brightened by the lift and the bracket. `grey` and `white` are levels in it.

    opening: how far the shadows are opened; 1 suits a single exposure.
    rendered: a pixel is as bright as its highest channel, since the tone curve would clip that one by itself.
    least_coloured: the level under which the frames hold no true colour.
    """

    def __init__(
        self,
        preview: np.ndarray,
        grey: float,
        white: float,
        *,
        lift_ev: float,
        bracket_ev: float,
        opening: float,
        rendered: bool,
        least_coloured: float,
    ) -> None:
        self._by_peak, knee = rendered, _RENDERED_KNEE if rendered else _RAW_KNEE
        self._floor = grey * 2**_DARKEST
        colourless = max(grey * 2**_COLOURLESS_BELOW, least_coloured)
        self._colourless = colourless * float(ramp(np.array(lift_ev), 0, 4)) + 1e-12
        top = max(np.log2(white / grey), knee + 1)
        levels = np.arange(_DARKEST, top + 3, 1 / _LEVELS_PER_STOP)
        small = shrink(preview, _SIDE_PX)
        light = np.maximum(small.max(-1) if rendered else small @ LUMA, 0)
        base = _neighbourhood_means(np.log2((light + self._floor) / grey), levels)

        held_back = (1 - _KEPT_BY_WHITE) * (lift_ev + max(bracket_ev, 0))
        compression = min(held_back / _soft_excess(np.array(top - knee)), 1 - _LEAST_CONTRAST)
        shadows = ramp(-base, -0.5, 2.5) * ramp(base, _DARKEST + 1, -3.5)
        change = _SHADOW_BOOST * opening * shadows - compression * _soft_excess(base - knee)
        self._gains = np.exp2(_keep_order(levels + change) - levels).astype(np.float32)
        # The least that the sensor's white can become, so that it is display white everywhere.
        self.white = white * float(self._gains[..., np.searchsorted(levels, top)].min())

    def __call__(self, planes: Sequence[np.ndarray], place: Place) -> None:
        """Changes three (h, w) float32 planes in place."""
        light = cv2.addWeighted(planes[0], float(LUMA[0]), planes[1], float(LUMA[1]), 0)
        light = cv2.scaleAdd(planes[2], float(LUMA[2]), light)
        light.clip(0, np.inf, out=light)
        gain = self._gain(reduce(cv2.max, planes, light) if self._by_peak else light, place)
        colour_gain = light * light
        colour_gain /= colour_gain + self._colourless**2
        colour_gain *= gain
        gain -= colour_gain
        gain *= light
        for plane in planes:
            plane *= colour_gain
            plane += gain

    def _gain(self, light: np.ndarray, place: Place) -> np.ndarray:
        # With one (columns, levels) table stacked per row of pixels, a bilinear remap reads the grid trilinearly.
        rows, columns, levels = self._gains.shape
        tables = interpolate(self._gains, cell_coordinates(place.rows, rows), axis=0).reshape(-1, levels)
        starts = np.arange(0, len(tables), columns, dtype=np.float32)
        line = starts[:, None] + cell_coordinates(place.columns, columns).astype(np.float32)
        level = cv2.log(light * (1 / self._floor) + 1)
        level *= _LEVELS_PER_STOP / math.log(2)
        return cv2.remap(tables, level, line, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _neighbourhood_means(brightness: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(rows, columns, levels): around each cell, the mean brightness of what lies near each level."""
    rows, columns = shrink(brightness, _CELLS).shape
    row, column = (
        (centres(n) * cells).astype(np.intp) for n, cells in zip(brightness.shape, (rows, columns), strict=True)
    )
    level = np.rint((brightness - levels[0]) * _LEVELS_PER_STOP).clip(0, len(levels) - 1).astype(np.intp)
    index = (row[:, None] * columns + column) * len(levels) + level
    counts = np.bincount(index.ravel(), minlength=rows * columns * len(levels)).reshape(rows, columns, -1)
    shares = cv2.GaussianBlur(counts * (rows * columns / brightness.size), (0, 0), _SPATIAL_SIGMA_CELLS)
    offsets = levels[:, None] - levels
    nearness = np.exp(-0.5 * (offsets / _RANGE_SIGMA_STOPS) ** 2)
    # Where the preview shows nothing near a level, as for a small lamp, the level stands for itself.
    return levels + (shares @ (nearness * offsets)) / (shares @ nearness + 0.02)


def _soft_excess(stops: np.ndarray) -> np.ndarray:
    """max(stops, 0) with a rounded corner."""
    return np.logaddexp2(2 * stops, 0) / 2


def _keep_order(curves: np.ndarray) -> np.ndarray:
    """Makes each cell's curve rise throughout, so that no gradient is reversed."""
    least = np.arange(curves.shape[-1]) * (_LEAST_CONTRAST / _LEVELS_PER_STOP)
    return np.maximum.accumulate(curves - least, axis=-1) + least
