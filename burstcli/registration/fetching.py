"""Reads one frame's linear values at given places, which are in packed pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, PackedFrame, plane_places, unpack_cells
from burstcli.scene import Window

BORROWED_BEND = 0.35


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


def sharp_picture(frame: PackedFrame) -> np.ndarray:
    """`frame.picture()`, with a mosaic's missing colours bent like the one that is there (Malvar et al., 2004)."""
    picture = frame.picture()
    if frame.kind == "bayer":
        balance = np.array(frame.camera.white_balance, np.float32)
        cells = frame.linear(frame.planes)[0] * balance[PLANE_COLOURS["bayer"]]
        bends = unpack_cells(cv2.Laplacian(cells, -1, scale=-BORROWED_BEND / 4))[..., None] / balance
        for colour, sites in plane_places("bayer"):
            bends[*sites, colour] = 0
        picture += bends
    return picture


def read_resampled(frame: PackedFrame, x: np.ndarray, y: np.ndarray, back: tuple[bool, bool]) -> np.ndarray:
    """(P, h, w): what `frame` would have recorded at these places. Slower than `read_at`, and far sharper."""
    left, top = (int(np.clip(at.min(), 0, side - 1)) for at, side in zip((x, y), frame.whole[2:], strict=True))
    part = Window(left, top, max(int(x.max()) - left, 1), max(int(y.max()) - top, 1)).grown(4, frame.whole)
    colours, planes = cv2.split(sharp_picture(frame.cut(part))), []
    for plane, colour in enumerate(PLANE_COLOURS[frame.kind].ravel()):
        (row, column), (dx, dy) = divmod(plane % 4, 2), site_offsets(back)[plane % 4]
        at = 2 * (x - part.left - dx) + column, 2 * (y - part.top - dy) + row
        planes.append(cv2.remap(colours[colour], *at, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))
    return np.stack(planes)


def copy_blocks(cells: np.ndarray, x: np.ndarray, y: np.ndarray, side: int) -> np.ndarray:
    """(h side, w side, K): the blocks of `cells` (H, W, K) whose corners are at x, y (h, w). The edge is repeated."""
    height, width, depth = cells.shape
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
    cell_bytes, stride = depth * cells.itemsize, cells.shape[1]
    rows: np.ndarray = np.ndarray(len(cells) * stride - side + 1, f"V{side * cell_bytes}", cells, strides=(cell_bytes,))
    starts = (y * stride + x)[:, None] + stride * np.arange(side)[:, None]
    return rows[starts].view(cells.dtype).reshape(side * len(x), -1, depth)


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


def read_pixel_blocks(
    frame: PackedFrame, x: np.ndarray, y: np.ndarray, back: tuple[bool, bool], out: np.ndarray
) -> None:
    """As `read_blocks`, for a frame without a mosaic, whose blocks may begin in the middle of a cell."""
    planes, side = frame.planes, 2 * len(out) // len(x)
    x, y = ((2 * at).astype(np.intp) - earlier for at, earlier in zip((x, y), back, strict=True))
    left, top = (int(np.clip(at.min() // 2, 0, size - 1)) for at, size in ((x, planes.shape[2]), (y, planes.shape[1])))
    right, bottom = (max(int(at.max() + side) // 2, 0) + 1 for at in (x, y))
    images = unpack_cells(planes[:, top:bottom, left:right])
    counts = np.stack([copy_blocks(image[..., None], x - 2 * left, y - 2 * top, side) for image in images])
    # All four sites have the same levels, so any four neighbours can pass for a cell. Two move as one number.
    pairs = frame.linear(counts.reshape(*counts.shape[:2], -1, 4)).reshape(counts.shape[:3]).view(np.float64)
    cv2.merge([image[row::2] for image in pairs for row in (0, 1)], out.view(np.float64))
    if any(back):
        out[:] = out[..., np.arange(out.shape[2]) ^ (back[0] + 2 * back[1])]
