"""Fetches a window of the reference's view from every frame. `models.registered.warp` is its twin for training."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, PackedFrame, block_mean
from burstcli.registration.fetching import read_at, read_blocks, read_pixel_blocks
from burstcli.registration.flow import Flow
from burstcli.scene import Window

SAME_EXPOSURE = 2 ** (1 / 3)
CLIP_MARGIN = 0.98  # sensors turn non-linear just under their clipping point
MOST_BURNT = 0.7  # of a block that is kept for the shadows in it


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


def settle_clipping(samples: Samples, frames: Sequence[PackedFrame], clip_level: float) -> None:
    """In place: leaves out what brighter frames clipped, and makes the least exposed ones clip at one level."""
    gains = np.array([frame.gain[PLANE_COLOURS[frame.kind]].ravel() for frame in frames])
    least = int(gains.mean(1).argmin())
    top = ceiling(frames, clip_level)
    peaks = samples.nearest.max((1, 2, 3))
    for index in np.flatnonzero(peaks >= np.minimum(CLIP_MARGIN * clip_level / gains.max(1), top)):
        gain = gains[index]
        nearest, smooth = samples.nearest[index], samples.smooth[index]
        limit = np.empty_like(nearest[:, :1])  # a whole row, so that NumPy's loops are long in either memory order
        limit[:] = (CLIP_MARGIN * clip_level / gain)[:, None, None]
        if gain.mean() <= SAME_EXPOSURE * gains[least].mean():
            for values in (nearest,) if samples.smooth is samples.nearest else (nearest, smooth):
                np.copyto(values, top, where=values >= np.minimum(limit, top))
            continue
        burnt = nearest >= limit
        if index:
            touched = burnt.any(0).astype(np.float32)
            if samples.smooth is not samples.nearest:  # interpolation spreads a clipped value to its neighbours
                dx, dy = samples.phase[index]
                touched = cv2.remap(touched, dx, dy, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
            samples.valid[index, 0] *= block_mean(touched, samples.block) <= (MOST_BURNT if samples.block > 1 else 0)
            if samples.block > 1:  # the least exposed frame fills in what such a block has lost
                np.maximum(nearest, samples.nearest[least], out=nearest, where=burnt)
        else:  # a bright reference was asked for: the least exposed frame stands in where it clipped
            nearest[burnt] = smooth[burnt] = np.minimum(samples.smooth[least][burnt], top)


def calm_overhang(samples: Samples, inside: Window) -> None:
    """In place: where tiles end beyond the frame, the reference gets a blur of its edge. `inside` is the frame's part.

    The edge repeated would turn its noise into streaks, which pass for detail and spread into the picture.
    """
    for values in (samples.nearest[0], samples.smooth[0]):
        for lines, count in ((values, inside.height), (values.swapaxes(1, 2), inside.width)):
            if count < lines.shape[1]:
                lines[:, count:] = cv2.blur(lines[:, :count][:, -2:].mean(1), (3, 1))[:, None]


def ceiling(frames: Sequence[PackedFrame], clip_level: float) -> float:
    """The level at which the merged picture clips."""
    least = min(float(frame.gain.mean()) for frame in frames)
    return clip_level if least * SAME_EXPOSURE >= 1 else clip_level / least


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
