"""Filters each frame in blocks so small that a colour's shift is the same all over one."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.fringes.measuring import Fringes
from burstcli.calibration.fringes.moving import REACH, STEP_PX, Move, Scale
from burstcli.calibration.noise import Noise
from burstcli.parallel import core_count, threaded_map
from burstcli.scene import Window

BLOCK_SPREAD_PX = 0.2  # by which a shift may vary within a block
LEAST_BLOCK, MOST_BLOCK = 32, 160  # packed pixels
MOST_FRAMES = 8  # that are filtered as one image, or the calls would take longer than the work
MOST_WORKERS = 4  # more would only wait for the interpreter lock


def block_side(fringes: Fringes) -> int:
    surveys = np.array([fringes.survey(site) for site in fringes.by_site])
    spacing = fringes.size / (surveys.shape[1] - 1)
    slope = max(np.abs(np.diff(surveys, axis=2 - axis)).max() / spacing[axis] for axis in (0, 1))
    return int(np.clip(BLOCK_SPREAD_PX / (slope + 1e-9), LEAST_BLOCK, MOST_BLOCK))


def stacked(frames: Sequence[np.ndarray], window: Window) -> np.ndarray:
    """That part of each (h, w, 4) frame, one above the other. Their edges are repeated."""
    inside = window.grown(0, Window(0, 0, *frames[0].shape[1::-1]))
    left, top, width, height = inside.seen_from(window)
    padding = top, window.height - top - height, left, window.width - left - width
    return np.vstack([cv2.copyMakeBorder(cells[inside.slices], *padding, cv2.BORDER_REPLICATE) for cells in frames])


def remove_fringes(
    frames: Sequence[PackedFrame], fringes: Fringes, region: Window, noise: Noise, clip_level: float
) -> None:
    """In place, over at least `region`, which is in packed pixels."""
    side, margin = block_side(fringes), REACH + math.ceil(fringes.widest_px / 2)
    area = region.on_grid(side).grown(0, Window(0, 0, *fringes.size.tolist()))
    lefts, tops = range(area.left, area.left + area.width, side), range(area.top, area.top + area.height, side)
    centres = np.stack(np.meshgrid(lefts, tops), -1) + side / 2
    steps = {site: np.rint(fringes.shifts(site, centres) / STEP_PX).astype(int) for site in fringes.by_site}
    span, width = side + 2 * margin, len(lefts) * side + 2 * margin
    scale, workers = Scale.of(frames, noise, clip_level), min(core_count(), MOST_WORKERS)

    def corrected(numbered: tuple[int, np.ndarray]) -> list[np.ndarray]:
        """A band's blocks, each (T, side, side, 4)."""
        (row, band), blocks = numbered, []
        for column in range(len(lefts)):
            planes = list(cv2.split(band[:, column * side :][:, :span].copy()))
            greens = [scale.roots(plane) for plane in planes[1:3]]
            for site, fringe in fringes.by_site.items():
                move = Move.of(site, steps[site][row, column], fringe.contrast)
                planes[site] = move(planes[site], greens, scale)
            blocks.append(cv2.merge(planes).reshape(-1, span, span, 4)[:, margin:-margin, margin:-margin])
        return blocks

    for group in np.array_split(range(len(frames)), math.ceil(len(frames) / MOST_FRAMES)):
        cells = [frames[index].planes[0] for index in group]
        bands = (stacked(cells, Window(area.left - margin, top - margin, width, span)) for top in tops)
        # Bands are read ahead of the results, and so before their margins are overwritten.
        for top, blocks in zip(tops, threaded_map(corrected, enumerate(bands), workers, ahead=workers), strict=True):
            for left, block in zip(lefts, blocks, strict=True):
                for frame, moved in zip(cells, block, strict=True):
                    part = frame[top : top + side, left : left + side]
                    part[:] = moved[: len(part), : part.shape[1]]
