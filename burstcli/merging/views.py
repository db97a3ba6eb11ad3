"""The same tile mirrored or transposed. The network errs differently on each, so their average is cleaner."""

from typing import NamedTuple

import numpy as np

from burstcli.options import Quality
from burstcli.registration.sampling import Samples


def transposed_planes(values: np.ndarray) -> np.ndarray:
    """(..., P, h, w): transposing a cell also swaps its two diagonal sites."""
    order = np.arange(values.shape[-3]).reshape(-1, 2, 2).swapaxes(1, 2).ravel()
    return values[..., order, :, :].swapaxes(-1, -2)


class View(NamedTuple):
    """A mirror would turn R, G into G, R, so a mirrored view pairs each pixel with the one before it instead."""

    mirrored: tuple[bool, bool] = (False, False)  # along x, y; the samples must be gathered with this as `back`
    transposed: bool = False

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, mirrored in zip((-1, -2), self.mirrored, strict=True) if mirrored)

    def apply(self, samples: Samples) -> Samples:
        if self == View():
            return samples
        nearest, smooth, phase, valid = (np.flip(part, self.axes) for part in samples)
        phase = phase * np.where(self.mirrored, -1, 1).astype(np.float32)[:, None, None]
        if self.transposed:
            nearest, smooth = transposed_planes(nearest), transposed_planes(smooth)
            phase, valid = phase[:, ::-1].swapaxes(-1, -2), valid.swapaxes(-1, -2)
        return Samples(*(part.copy() for part in (nearest, smooth, phase, valid)))

    def undo(self, picture: np.ndarray, scale: int) -> np.ndarray:
        picture = np.flip(picture.swapaxes(-1, -2) if self.transposed else picture, self.axes)
        for axis in self.axes:  # the view began one sensor pixel early
            picture = picture.take(np.arange(picture.shape[axis]) + scale, axis, mode="clip")
        return np.ascontiguousarray(picture)


def choose_views(quality: Quality, shifted: bool) -> tuple[View, ...]:
    """`shifted`: the picture is not on the reference's own grid, which the weights know in one direction only."""
    if quality != "best":
        return (View(),)
    if shifted:
        return View(), View(transposed=True)
    return View(), View((True, False), True), View((True, True)), View((False, True), True)
