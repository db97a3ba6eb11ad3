"""DNG opcode lists: tone tables, lens shading and lens warps. All are big-endian, and placed in the active area."""

import math
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL.ExifTags import Base

from burstcli.frame import Camera
from burstcli.scene import Window

WARP_RECTILINEAR, WARP_FISHEYE, FIX_VIGNETTE_RADIAL, MAP_TABLE, MAP_POLYNOMIAL, GAIN_MAP = 1, 2, 3, 7, 8, 9
AREA = struct.Struct(">4i4I")
SHADING_CELLS = 128  # on each side; gains climb steeply in the corners
MAX_SHADING_GAIN = 256


class Opcode(NamedTuple):
    kind: int
    version: int
    flags: int
    body: bytes


class Area(NamedTuple):
    """The samples that an opcode acts on."""

    rows: slice
    columns: slice
    planes: slice


def parse(block: bytes) -> list[Opcode]:
    """Raises ValueError if the list is cut short, as does all in this module for a malformed opcode."""
    if not block:
        return []
    (count,), offset, opcodes = _unpack(">I", block), 4, []
    for _ in range(count):
        kind, version, flags, length = _unpack(">4I", block, offset)
        (body,) = _unpack(f"{length}s", block, offset + 16)
        opcodes.append(Opcode(kind, version, flags, body))
        offset += 16 + length
    return opcodes


def tone_tables(block: bytes) -> list[tuple[Area, np.ndarray]]:
    """The 65536-entry uint16 tables that make the samples of a lossy DNG linear."""
    tables = []
    for opcode in parse(block):
        if opcode.kind in (MAP_TABLE, MAP_POLYNOMIAL):
            (count,) = _unpack(">I", opcode.body, AREA.size)
            if opcode.kind == MAP_TABLE:
                table = _array(opcode.body, ">u2", count, AREA.size + 4).take(np.arange(0x10000), mode="clip")
            elif count <= 8:
                terms = _array(opcode.body, ">f8", count + 1, AREA.size + 4)
                table = np.polyval(terms[::-1], np.linspace(0, 1, 0x10000)).clip(0, 1) * 0xFFFF + 0.5
            else:
                raise ValueError(f"a tone curve has degree {count}")
            tables.append((_area(opcode.body), table.astype(np.uint16)))
    return tables


@lru_cache(maxsize=4)
def shading(mosaic_list: bytes, colour_list: bytes, active: Window, crop: Window, pattern: str) -> np.ndarray | None:
    """`Camera.shading` from OpcodeList2 and OpcodeList3, read-only.

    `pattern` is the Bayer layout at the corner of the active area, "rgb", or "grey" for any other single plane.
    """
    centres = (np.arange(SHADING_CELLS) + 0.5) / SHADING_CELLS
    y, x = crop.top + centres * crop.height, crop.left + centres * crop.width
    bayer = pattern not in ("rgb", "grey")
    site_colours = ["RGB".index(letter) for letter in pattern] if bayer else [0, 1, 2]
    # Each site's row, column and plane, in the stored samples and then after demosaicing.
    stored = [
        (*divmod(site, 2), 0) if bayer else (None, None, each * (pattern == "rgb"))
        for site, each in enumerate(site_colours)
    ]
    demosaiced = [(None, None, each * (pattern != "grey")) for each in site_colours]
    gains = np.ones((len(site_colours), SHADING_CELLS, SHADING_CELLS))
    with np.errstate(all="ignore"):
        for block, sites in ((mosaic_list, stored), (colour_list, demosaiced)):
            for opcode in parse(block):
                if opcode.kind == FIX_VIGNETTE_RADIAL:
                    gains *= _radial_gains(opcode.body, active, y, x)
                elif opcode.kind == GAIN_MAP:
                    for index, site_gains in _mapped_gains(opcode.body, active, y, x, sites):
                        gains[index] *= site_gains
    if (gains == 1).all():
        return None
    if not ((gains > 0) & (gains <= MAX_SHADING_GAIN)).all():
        raise ValueError("its lens shading gains are out of range")
    by_colour = np.stack([gains[np.equal(site_colours, each)].mean(0) for each in range(3)], -1).astype(np.float32)
    by_colour.flags.writeable = False
    return by_colour


def warps(block: bytes, active: Window, crop: Window) -> bytes:
    """An opcode list of the lens warps alone, restated for a picture that is only the crop; empty if none."""
    kept = []
    for opcode in parse(block):
        if opcode.kind not in (WARP_RECTILINEAR, WARP_FISHEYE):
            continue
        (planes,) = _unpack(">I", opcode.body)
        # The power of the radius by which each coefficient scales the distance from the centre.
        powers = np.array([0, 2, 4, 6, 1, 1] if opcode.kind == WARP_RECTILINEAR else [0, 0, 0, 0])
        values = _array(opcode.body, ">f8", planes * len(powers) + 2, 4)
        x, y = values[-2] * active.width, values[-1] * active.height
        ratio = _reach(x - crop.left, y - crop.top, crop) / _reach(x, y, active)
        centre = [(x - crop.left) / crop.width, (y - crop.top) / crop.height]
        # A fisheye's formula cannot be restated for another radius; it holds if the crop is only a thin border.
        if planes in (1, 3) and 0 <= min(centre) <= max(centre) <= 1 and (powers.any() or ratio > 0.99):
            terms = values[:-2].reshape(planes, -1) * ratio**powers
            body = struct.pack(f">I{values.size}d", planes, *terms.flat, *centre)
            kept.append(opcode._replace(body=body))
    return _listed(kept) if kept else b""


def with_green_warps(camera: Camera) -> Camera:
    """For a picture whose fringes are gone: every colour takes green's `warps`, or an editor would draw new ones."""

    def green(body: bytes) -> bytes:
        (planes,), terms, centre = _unpack(">I", body), body[4:-16], body[-16:]
        return struct.pack(">I", 1) + terms[len(terms) // 3 : -len(terms) // 3] + centre if planes == 3 else body

    kind, _, block = camera.dng_tags.get(Base.OpcodeList3, (0, 0, 0))
    if not isinstance(block, bytes):
        return camera
    block = _listed([opcode._replace(body=green(opcode.body)) for opcode in parse(block)])
    return replace(camera, dng_tags=camera.dng_tags | {Base.OpcodeList3: (kind, len(block), block)})


def _listed(opcodes: list[Opcode]) -> bytes:
    packed = (struct.pack(">4I", *opcode[:3], len(opcode.body)) + opcode.body for opcode in opcodes)
    return struct.pack(">I", len(opcodes)) + b"".join(packed)


def _reach(x: float, y: float, picture: Window) -> float:
    """The distance to the farthest corner, which radial formulas take as 1."""
    return math.hypot(max(x, picture.width - x), max(y, picture.height - y))


def _radial_gains(body: bytes, active: Window, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    *terms, centre_x, centre_y = _array(body, ">f8", 7, 0)
    centre_x, centre_y = centre_x * active.width, centre_y * active.height
    squared = ((y[:, None] - centre_y) ** 2 + (x - centre_x) ** 2) / _reach(centre_x, centre_y, active) ** 2
    return np.polyval([*terms[::-1], 1], squared)


def _mapped_gains(
    body: bytes, active: Window, y: np.ndarray, x: np.ndarray, sites: list
) -> Iterator[tuple[int, np.ndarray]]:
    """The index of each site that a GainMap covers, and its gains at the pixel positions `y` and `x`."""
    area = _area(body)
    rows, columns, step_y, step_x, origin_y, origin_x, planes = _unpack(">2I4dI", body, AREA.size)
    grid = _array(body, ">f4", rows * columns * planes, AREA.size + 44).reshape(rows, columns, planes)
    inside = np.outer(
        (y >= area.rows.start - 1) & (y <= area.rows.stop + 1),
        (x >= area.columns.start - 1) & (x <= area.columns.stop + 1),
    )
    grid = _interpolate(grid, y / active.height - origin_y, step_y)
    grid = _interpolate(grid.swapaxes(0, 1), x / active.width - origin_x, step_x).swapaxes(0, 1)
    for index, (row, column, plane) in enumerate(sites):
        if _covers(area.rows, row) and _covers(area.columns, column) and area.planes.start <= plane < area.planes.stop:
            yield index, np.where(inside, grid[..., min(plane - area.planes.start, planes - 1)], 1)


def _covers(lines: slice, parity: int | None) -> bool:
    """Whether every line of this parity is included; every line at all, for None."""
    return lines.step == 1 or (lines.step == 2 and lines.start % 2 == parity)


def _interpolate(grid: np.ndarray, distances: np.ndarray, step: float) -> np.ndarray:
    """Linear along the first axis, level beyond its ends."""
    if len(grid) > 1 and not (0 < step < math.inf and np.isfinite(distances).all()):
        raise ValueError("a gain map has no spacing")
    position = (distances / step).clip(0, len(grid) - 1) if len(grid) > 1 else np.zeros(len(distances))
    below = position.astype(int)
    share = (position - below)[:, None, None]
    return grid[below] * (1 - share) + grid[np.minimum(below + 1, len(grid) - 1)] * share


def _area(body: bytes) -> Area:
    top, left, bottom, right, plane, planes, row_pitch, column_pitch = _unpack(AREA.format, body)
    if bottom <= top or right <= left:  # An empty rectangle stands for the whole picture.
        top, left, bottom, right = 0, 0, 2**31, 2**31
    if min(top, left) < 0 or not (row_pitch and column_pitch):
        raise ValueError("an opcode has no valid area")
    return Area(slice(top, bottom, row_pitch), slice(left, right, column_pitch), slice(plane, plane + planes))


def _unpack(layout: str, block: bytes, offset: int = 0) -> tuple:
    try:
        return struct.unpack_from(layout, block, offset)
    except struct.error as error:
        raise ValueError("an opcode is incomplete") from error


def _array(block: bytes, dtype: str, count: int, offset: int) -> np.ndarray:
    if not 0 < count <= (len(block) - offset) // np.dtype(dtype).itemsize:
        raise ValueError("an opcode is incomplete")
    with np.errstate(invalid="ignore"):
        values = np.frombuffer(block, dtype, count, offset).astype(float)
    if not (abs(values) < 1e9).all():
        raise ValueError("an opcode holds an impossible number")
    return values
