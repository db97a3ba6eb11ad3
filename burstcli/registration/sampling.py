"""Fetches a window of the reference's view from every frame. `models.registered.warp` is its twin for training."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, PackedFrame, block_mean
from burstcli.registration.flow import Flow
from burstcli.scene import Window

SAME_EXPOSURE = 2 ** (1 / 3)
CLIP_MARGIN = 0.98  # sensors turn non-linear just under their clipping point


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


def site_offsets(back: tuple[bool, bool]) -> list[tuple[int, int]]:
    """With `back` (x, y), the second column or row of each cell comes from the cell before."""
    return [(site % 2 * back[0], site // 2 * back[1]) for site in range(4)]


def read_at(
    frame: PackedFrame, x: np.ndarray, y: np.ndarray, interpolation: int, back: tuple[bool, bool], out: np.ndarray
) -> None:
    """Fills `out` (P, h, w)."""
    planes = frame.planes
    left, top = (int(np.clip(at.min() - 2, 0, side - 1)) for at, side in ((x, planes.shape[2]), (y, planes.shape[1])))
    part = planes[:, top : max(top + 1, int(y.max()) + 3), left : max(left + 1, int(x.max()) + 3)]
    if interpolation == cv2.INTER_LINEAR:
        part = part.astype(np.float32)  # interpolated counts would be rounded
    x, y = x - np.float32(left), y - np.float32(top)
    for cells, black, step, rows in zip(part, frame.black_dn, frame.step, out.reshape(-1, 4, *x.shape), strict=True):
        fetched: dict[tuple[int, int], Sequence[np.ndarray]] = {}
        for site, offset in enumerate(site_offsets(back)):
            dx, dy = offset
            if offset not in fetched:
                at = (x - dx if dx else x, y - dy if dy else y)
                fetched[offset] = cv2.split(cv2.remap(cells, *at, interpolation, borderMode=cv2.BORDER_REPLICATE))
            np.subtract(fetched[offset][site], black[site], out=rows[site])
            rows[site] *= step[site]


def copy_blocks(cells: np.ndarray, x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
    """(h side, w side, 4): the blocks of `cells` whose corners are at x, y (h, w). The edge is repeated."""
    height, width = cells.shape[:2]
    x, y = x.clip(-side, width), y.clip(-side, height)
    left, top, right, bottom = int(x.min()), int(y.min()), int(x.max()) + side, int(y.max()) + side
    outside = min(left, top) < 0 or right > width or bottom > height
    if outside or not cells.flags.c_contiguous:
        first_row, first_column = min(max(top, 0), height - 1), min(max(left, 0), width - 1)
        cells = np.ascontiguousarray(cells[first_row : max(bottom, 1), first_column : max(right, 1)])
        if outside:
            cells = cells.take(np.arange(top, bottom) - first_row, 0, mode="clip")
            cells = cells.take(np.arange(left, right) - first_column, 1, mode="clip")
        x, y = x - left, y - top
    # Seen as overlapping opaque elements, each row of a block is copied at once.
    cell_bytes, stride = 4 * cells.itemsize, cells.shape[1]
    rows: np.ndarray = np.ndarray(cells.size // 4 - side + 1, f"V{side * cell_bytes}", cells, strides=(cell_bytes,))
    starts = (y * stride + x)[:, None] + stride * np.arange(side)[:, None]
    return rows[starts].view(cells.dtype).reshape(side * len(x), -1, 4)


def read_blocks(frame: PackedFrame, x: np.ndarray, y: np.ndarray, back: tuple[bool, bool], out: np.ndarray) -> None:
    """As `read_at`, for the blocks whose corners are at x, y. `out` is (h, w, P)."""
    x, y, side = x.astype(np.intp), y.astype(np.intp), len(out) // len(x)

    def copied(cells: np.ndarray) -> np.ndarray:
        counts = copy_blocks(cells, x, y, side)
        for site, (dx, dy) in enumerate(site_offsets(back)):
            if dx or dy:
                counts[..., site] = copy_blocks(cells, x - dx, y - dy, side)[..., site]
        return counts

    first, *others = map(copied, frame.planes)
    if others:  # each colour's four values move as one opaque element
        out.view("V16")[:] = frame.linear(np.stack([first, *others])).view("V16")[..., 0].transpose(1, 2, 0)
    else:
        frame.linear(first[None], out[None])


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
            samples.valid[index, 0] *= block_mean(touched, samples.block) == 0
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
) -> Samples:
    """`window` is in packed pixels. `rigid` moves each frame by whole cells only, for networks that align.

    Blocks larger than 1 move as a whole, are never interpolated, and keep a cell's planes together in memory.
    """
    count, (images, height, width, _) = len(frames), frames[0].planes.shape
    if block == 1:
        nearest = np.empty((count, 4 * images, window.height, window.width), np.float32)
    else:
        nearest = np.moveaxis(np.empty((count, window.height, window.width, 4 * images), np.float32), -1, 1)
    places, shown = flow.places(window, block)
    if rigid:
        places = places[0] + np.rint(np.median(places - places[0], (2, 3), keepdims=True))
    cells = np.rint(places)
    centres, size = cells + (block - 1) / 2, np.array([width, height], np.float32)[:, None, None]
    valid = ((centres > -1) & (centres < size) & shown).all(1, keepdims=True).astype(np.float32)
    valid[0] = 1

    samples = Samples(nearest, np.empty_like(nearest) if smooth and block == 1 else nearest, places - cells, valid)
    for index, frame in enumerate(frames):
        (x, y), (column, row) = places[index], cells[index]
        if block == 1:
            read_at(frame, column, row, cv2.INTER_NEAREST, back, nearest[index])
        else:
            read_blocks(frame, column, row, back, nearest[index].transpose(1, 2, 0))
        if samples.smooth is not nearest:
            read_at(frame, x, y, cv2.INTER_LINEAR, back, samples.smooth[index])
    return samples
