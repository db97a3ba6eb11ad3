"""Fetches a window of the reference's view from every frame. `models.registered.warp` is its twin for training."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import PackedFrame
from burstcli.registration.fetching import read_at, read_blocks, read_pixel_blocks
from burstcli.registration.flow import Flow
from burstcli.scene import Window


class Samples(NamedTuple):
    """Linear float32 values at the reference's exposure. P is 4 per colour image; see `models.registered`."""

    nearest: np.ndarray  # (T, P, h, w)
    smooth: np.ndarray  # (T, P, h, w); `nearest` itself where interpolation was not asked for
    phase: np.ndarray  # (T, 2, h / block, w / block)
    valid: np.ndarray  # (T, 1, h / block, w / block)

    @property
    def block(self) -> int:
        return self.nearest.shape[-1] // self.phase.shape[-1]

    def with_values(self, change: Callable[[np.ndarray], np.ndarray]) -> "Samples":
        """`change` applied to `nearest` and `smooth`, and only once where they are the same array."""
        nearest = change(self.nearest)
        return self._replace(nearest=nearest, smooth=nearest if self.smooth is self.nearest else change(self.smooth))


def calm_overhang(samples: Samples, inside: Window) -> None:
    """In place: where tiles end beyond the frame, the reference gets a blur of its edge. `inside` is the frame's part.

    The edge repeated would turn its noise into streaks, which pass for detail and spread into the picture.
    """
    for values in (samples.nearest[0], samples.smooth[0]):
        for lines, count in ((values, inside.height), (values.swapaxes(1, 2), inside.width)):
            if count < lines.shape[1]:
                lines[:, count:] = cv2.blur(lines[:, :count][:, -2:].mean(1), (3, 1))[:, None]


def gather(
    frames: Sequence[PackedFrame],
    flow: Flow,
    window: Window,
    *,
    smooth: bool = False,
    rigid: bool = False,
    back: tuple[bool, bool] = (False, False),
    block: int = 1,
    by_pixel: bool = False,
) -> Samples:
    """`window` is in packed pixels. `rigid` moves each frame by whole cells only, for networks that align.

    Blocks larger than 1 move as a whole, are never interpolated, and keep a cell's planes together in memory.
    With `by_pixel` they move by whole sensor pixels.
    """
    count, (images, height, width, _) = len(frames), frames[0].planes.shape
    if block == 1:
        nearest = np.empty((count, 4 * images, window.height, window.width), np.float32)
    else:
        nearest = np.moveaxis(np.empty((count, window.height, window.width, 4 * images), np.float32), -1, 1)
    places, shown = flow.places(window, block)
    if rigid:
        places = places[0] + np.rint(np.median(places - places[0], (2, 3), keepdims=True))
    cells = np.rint(2 * places) / 2 if by_pixel else np.rint(places)
    centres, size = cells + (block - 1) / 2, np.array([width, height], np.float32)[:, None, None]
    valid = ((centres > -1) & (centres < size) & shown).all(1, keepdims=True).astype(np.float32)
    valid[0] = 1

    samples = Samples(nearest, np.empty_like(nearest) if smooth and block == 1 else nearest, places - cells, valid)
    for index, frame in enumerate(frames):
        (x, y), (column, row) = places[index], cells[index]
        if block == 1:
            read_at(frame, column, row, cv2.INTER_NEAREST, back, nearest[index])
        else:
            (read_pixel_blocks if by_pixel else read_blocks)(
                frame, column, row, back, nearest[index].transpose(1, 2, 0)
            )
        if samples.smooth is not nearest:
            read_at(frame, x, y, cv2.INTER_LINEAR, back, samples.smooth[index])
    return samples
