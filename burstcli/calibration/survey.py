"""A small summary of each frame, from which the frames are compared with one another."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, PackedFrame, block_mean, shorter_exposures
from burstcli.calibration.noise import Noise
from burstcli.likeness import Sketch, sketch
from burstcli.registration.coarse import detail, pull, rescale
from burstcli.registration.stars import Stars, find_stars

THUMBNAIL_SIDE = 160
PREVIEW_SIDE = 512
BURNT_FROM = 0.95  # of the clipping point
PARTLY_BURNT = 0.25  # likewise: a block with this mean may hold clipped pixels
LAPLACIAN_POWER = 1040  # the sum of the squared taps of OpenCV's 5 x 5 Laplacian


@dataclass(frozen=True, eq=False)
class Survey:
    frame: PackedFrame
    factor: int  # packed pixels per thumbnail pixel
    colours: np.ndarray  # (h, w, 3) linear, at the frame's own exposure
    burnt: np.ndarray  # (h, w) share of the pixels that are clipped
    edges: np.ndarray  # (h, w) energy of the finest detail, noise included; NaN where clipping hides it
    edge_noise: np.ndarray  # (h, w) the part of `edges` that noise explains
    detail: np.ndarray  # (h, w) from `registration.coarse.detail`
    sketch: Sketch
    checksum: int

    @cached_property
    def stops(self) -> float:
        """Typical brightness. It rises with the exposure even once most of the frame is clipped."""
        return float(np.log2(np.maximum(self.colours, 0) + 1e-4).mean())

    @cached_property
    def stars(self) -> Stars:
        return find_stars(self.frame)


def cell_colours(cells: np.ndarray, frame: PackedFrame) -> np.ndarray:
    """(C, h, w, 4) to (h, w, 3)."""
    if frame.kind == "grey":
        return cells[0].mean(-1, keepdims=True).repeat(3, -1)
    values, colours = np.moveaxis(cells, -1, 1), PLANE_COLOURS[frame.kind]
    return np.stack([values[colours == colour].mean(0) for colour in range(3)], -1)


def shrink(planes: np.ndarray, factor: int) -> np.ndarray:
    """Float means, in strips that stay in the cache."""
    strips = [np.s_[top : top + 16 * factor] for top in range(0, planes.shape[1] - factor + 1, 16 * factor)]
    return np.stack(
        [np.vstack([block_mean(cells[s].astype(np.float32, copy=False), factor) for s in strips]) for cells in planes]
    )


def block_colours(frame: PackedFrame, side: int) -> np.ndarray:
    """(h, w, 3) linear means of `side` x `side` packed pixels."""
    return cell_colours(frame.linear(shrink(frame.planes, side)), frame)


def unclipped_colours(
    frames: Sequence[PackedFrame], motions: Sequence[np.ndarray], side: int, clip_level: float
) -> np.ndarray:
    """The reference's `block_colours`, with the highlights of any shorter exposures. `motions` are in packed pixels."""
    colours, gain = block_colours(frames[0], side), 1.0
    for index in shorter_exposures(frames):
        other = pull(block_colours(frames[index], side), rescale(motions[index], 1 / side))
        colours = np.where(other > PARTLY_BURNT * clip_level / gain, np.fmax(colours, other), colours)
        gain = float(frames[index].gain[1])
    return colours


def preview(frames: Sequence[PackedFrame], motions: Sequence[np.ndarray], clip_level: float) -> np.ndarray:
    """`unclipped_colours`, at most `PREVIEW_SIDE` a side."""
    sides = frames[0].planes.shape[1:3]
    return unclipped_colours(frames, motions, min(*sides, max(2, -(-max(sides) // PREVIEW_SIDE))), clip_level)


def survey(frame: PackedFrame, noise: Noise, clip_level: float) -> Survey:
    planes = frame.planes
    sides = planes.shape[1:3]
    halving = 2 if frame.large else 1
    side = max(1, min(min(sides) // 8, -(-max(sides) // THUMBNAIL_SIDE)) // halving)
    small = np.stack([block_mean(cells, halving) for cells in planes]).astype(np.float32)
    cells = frame.linear(shrink(small, side))
    colours = cell_colours(cells, frame)
    light = cells.mean((0, 3))

    grey = sum(cv2.transform(image, np.full((1, 4), 1 / (4 * len(small) * frame.range_dn))) for image in small)
    edges = block_mean(cv2.Laplacian(np.asarray(grey), -1, ksize=5) ** 2, side)
    edge_noise = noise.variance(light) * LAPLACIAN_POWER / (4 * halving**2 * len(small))

    limit = float(frame.black_dn.min()) + BURNT_FROM * clip_level * frame.range_dn
    burnt = np.zeros_like(light)
    for image in planes if planes.max() >= limit else ():
        unclipped = cv2.inRange(image, np.full(4, -np.inf), np.full(4, limit))
        burnt = np.maximum(burnt, 1 - block_mean(unclipped.astype(np.float32), side * halving) / 255)

    near_burnt = cv2.dilate(burnt, np.ones((5, 5), np.uint8)) > 0
    edges[near_burnt] = np.nan

    checksum = zlib.crc32(np.ascontiguousarray(planes[:, :: 1 + sides[0] // 256]).data)
    return Survey(
        frame, side * halving, colours, burnt, edges, edge_noise, detail(light), sketch(light / clip_level), checksum
    )
