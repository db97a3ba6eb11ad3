"""Cuts the work into tiles, and joins overlapping results."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from burstcli.merging.engine import Engine
from burstcli.models.description import Architecture
from burstcli.scene import Patch, Window

GRID = 4  # the networks halve a tile twice, so tiles start and end on multiples of this, in packed pixels
LEAST_SIDE = 32
ACCELERATOR_SIDE = 512


class Footprint(NamedTuple):
    """In packed pixels."""

    margin: int  # context round a tile
    feather: int  # the part of the margin over which neighbours are blended
    cpu_side: int  # larger tiles waste less on margins, but leave the cache
    bytes_per_pixel: int
    bytes_per_sample: int  # per frame and pixel
    local: bool = True  # or its attention sees the whole tile, and the picture changes with the tile's size
    uniform: bool = False  # it runs fastest when every tile has the same shape


FOOTPRINTS: dict[Architecture, Footprint] = {
    "fast": Footprint(8, 0, 176, 2_000, 200, uniform=True),
    "lean": Footprint(8, 4, 176, 4_000, 700),
    "compact": Footprint(8, 4, 176, 6_000, 700),  # in heavy noise it looks further than its margin
    "paper": Footprint(16, 8, 48, 400_000, 20_000, local=False),
}


def tile_side(engine: Engine, frames: int, pixels: int) -> int:
    """The preferred side, or less if tiles would take over half of the free memory, or leave cores idle."""
    footprint = FOOTPRINTS[engine.description.architecture]
    budget = engine.free_bytes() // 2 // engine.workers
    if engine.device == "cpu" and footprint.local:
        budget = min(budget, 450_000_000)  # a long burst takes smaller tiles, not more memory
    affordable = int((budget / (footprint.bytes_per_pixel + frames * footprint.bytes_per_sample)) ** 0.5)
    preferred = footprint.cpu_side if engine.device == "cpu" or not footprint.local else ACCELERATOR_SIDE
    shared_out = max(2 * LEAST_SIDE, int((pixels / engine.workers) ** 0.5))
    return max(LEAST_SIDE, min(preferred, shared_out, affordable - 2 * footprint.margin))


def split(window: Window, side: int) -> list[Window]:
    """Nearly equal tiles of at most about `side`, row by row. `window` lies on the grid."""

    def cuts(start: int, length: int) -> list[int]:
        return (start + GRID * np.linspace(0, length // GRID, -(-length // side) + 1).round().astype(int)).tolist()

    rows, columns = cuts(window.top, window.height), cuts(window.left, window.width)
    return [
        Window(left, top, right - left, bottom - top)
        for top, bottom in pairwise(rows)
        for left, right in pairwise(columns)
    ]


def common_size(area: Window, side: int, footprint: Footprint) -> tuple[int, int]:
    """The width and height that hold any tile of `area` with its margins."""
    widest, tallest = np.max([tile[2:] for tile in split(area, side)], 0).tolist()
    return widest + 2 * footprint.margin, tallest + 2 * footprint.margin


def blend(patches: Iterable[Patch], whole: Window, overlap: int) -> Iterator[Patch]:
    """Cross-fades, in place, patches that fill `whole` row by row and share `overlap` pixels with each neighbour."""
    ramp = (np.arange(overlap, dtype=np.float32)[:, None] + 0.5) / overlap
    beside: np.ndarray | None = None  # the strips that the patches before have left to those that follow
    above: dict[int, np.ndarray] = {}
    for left, top, pixels in patches:
        if beside is not None:
            pixels[:, :overlap] = beside + (pixels[:, :overlap] - beside) * ramp
        beside = None
        if left + pixels.shape[1] < whole.left + whole.width:
            pixels, beside = pixels[:, :-overlap], pixels[:, -overlap:]
        if left in above:
            pixels[:overlap] = above[left] + (pixels[:overlap] - above[left]) * ramp[:, None]
        if top + len(pixels) < whole.top + whole.height:
            pixels, above[left] = pixels[:-overlap], pixels[-overlap:].copy()
        yield Patch(left, top, pixels)


def joined(patches: Iterable[Patch], whole: Window, channels: int = 3) -> np.ndarray:
    """(H, W, channels) float32, of `whole`'s size."""
    picture = np.empty((whole.height, whole.width, channels), np.float32)
    for left, top, pixels in patches:
        picture[Window(left, top, *pixels.shape[1::-1]).slices] = pixels
    return picture
