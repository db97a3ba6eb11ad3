"""Grey pyramids, and what comparing two of them says about each cell's motion."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import PackedFrame, block_mean, unpack_cells

CELL = 8  # pixels of a level that share one flow vector
COARSEST_SIDE = 24
INDEPENDENT_PIXELS = CELL**2 / 4  # smoothing makes neighbours share their noise


def smooth(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (3, 3), 0)


def even_noise(image: np.ndarray, floor: float) -> np.ndarray:
    """In place: a square root gives shadows and lights about the same noise."""
    np.maximum(image, 0, out=image)
    image += np.float32(floor)
    return cv2.sqrt(image, image)


class Greying(NamedTuple):
    """Makes a burst's frames comparable."""

    floor: float
    clip_level: float

    @classmethod
    def of(cls, reference: PackedFrame, clip_level: float) -> "Greying":
        return cls(0.3 * max(float(reference.linear(reference.planes[:, ::4, ::4]).mean()), 1e-6), clip_level)

    def level(self, frame: PackedFrame, step: float) -> np.ndarray:
        """Its pixels are `step` packed pixels wide."""
        if step < 1:  # the low-passed mosaic: packed pixels alias, which doubles the error
            counts = unpack_cells(frame.planes).mean(0, dtype=np.float32)
            counts -= frame.black_dn.mean()
            return even_noise(smooth(counts * frame.step.mean()), self.floor)
        return even_noise(smooth(frame.grey(int(step))), self.floor)

    def top(self, frame: PackedFrame) -> float:
        """In a level's values: where the brighter of this frame and the reference nears clipping."""
        return (0.6 * self.clip_level / max(float(frame.gain[1]), 1) + self.floor) ** 0.5

    def ceiling(self, frame: PackedFrame) -> float | None:
        """`top`, unless the two are exposed alike, and so clip alike."""
        return None if 0.8 < frame.gain[1] < 1.25 else self.top(frame)


def build(finest: np.ndarray) -> list[np.ndarray]:
    """Each further level's pixels are twice as wide."""
    levels = [finest]
    while min(levels[-1].shape) >= 2 * COARSEST_SIDE:
        levels.append(smooth(block_mean(levels[-1], 2)))
    return levels


class Evidence(NamedTuple):
    """Each cell's normal equations for a change of flow, in the level's pixels, weighted by its own noise."""

    tensor: np.ndarray  # (3, rows, columns): xx, xy, yy
    pull: np.ndarray  # (2, rows, columns): tensor times the change that the cell asks for
    misfit: np.ndarray  # (rows, columns): mean squared difference
    inside: np.ndarray  # (rows, columns): whether the other frame shows the cell, unclipped


def typical_misfit(misfit: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """What noise alone leaves, as long as most cells are matched."""
    stride = 1 + len(misfit) // 32
    sampled = misfit[::stride][inside[::stride] > 0]
    return np.median(sampled) if len(sampled) else misfit


@dataclass(frozen=True, eq=False)
class Template:
    """One level of the picture that frames are registered to, cut to whole cells."""

    image: np.ndarray
    slopes: tuple[np.ndarray, np.ndarray]
    mean_slopes: np.ndarray
    tensor: np.ndarray
    x: np.ndarray  # (1, columns) cell centres
    y: np.ndarray  # (rows, 1)
    counted: np.ndarray | float = INDEPENDENT_PIXELS  # by cell

    @classmethod
    def of(cls, image: np.ndarray) -> "Template":
        rows, columns = (side // CELL for side in image.shape)
        whole = np.s_[: rows * CELL, : columns * CELL]
        gx, gy = (cv2.Sobel(image, -1, *axis, ksize=1, scale=0.5)[whole] for axis in ((1, 0), (0, 1)))
        mx, my = means = np.stack([block_mean(gx, CELL), block_mean(gy, CELL)])
        products = np.stack([block_mean(a * b, CELL) for a, b in ((gx, gx), (gx, gy), (gy, gy))])
        y, x = ((np.arange(count, dtype=np.float32) + 0.5) * CELL - 0.5 for count in (rows, columns))
        return cls(image[whole], (gx, gy), means, products - np.stack([mx * mx, mx * my, my * my]), x[None], y[:, None])

    def counting(self, share: np.ndarray) -> "Template":
        """With only this `share` of each cell's evidence."""
        return replace(self, counted=self.counted * share)

    def fetch(self, image: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """`image` moved onto this template by `flow` (2, rows, columns)."""
        dx, dy = (cv2.resize(part, self.image.shape[::-1]) for part in flow)
        return cv2.remap(image, dx, dy, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)

    def with_shadows_of(self, image: np.ndarray, flow: np.ndarray, ceiling: float) -> np.ndarray:
        """This level, with a brighter frame's `image` wherever that shows it unclipped."""
        moved = self.fetch(image, flow)
        unclipped = cv2.dilate(cv2.max(moved, self.image), np.ones((5, 5), np.uint8)) < ceiling
        inside = cv2.resize(self.inside(image, flow).astype(np.uint8), moved.shape[::-1]) > 0
        return np.where(unclipped & inside, moved, self.image)

    def inside(self, image: np.ndarray, flow: np.ndarray) -> np.ndarray:
        """Whether `flow` takes each cell to a place within `image`."""
        height, width = image.shape
        reach = CELL / 2 - 1.5
        x, y = self.x + flow[0], self.y + flow[1]
        return (x > reach) & (x < width - 1 - reach) & (y > reach) & (y < height - 1 - reach)

    def compare(self, image: np.ndarray, flow: np.ndarray, ceiling: float | None) -> Evidence:
        """Each cell's mean difference is ignored, so changing light is not taken for motion.

        ceiling: where the brighter of two unequal exposures clips.
        """
        error = self.fetch(image, flow)
        unclipped = ceiling is None or block_mean((cv2.max(error, self.image) > ceiling).astype(np.float32), CELL) == 0
        error -= self.image
        mean, product = block_mean(error, CELL), np.empty_like(error)
        sx, sy, squares = (block_mean(np.multiply(error, by, out=product), CELL) for by in (*self.slopes, error))
        misfit = np.maximum(squares - mean * mean, 0)

        inside = self.inside(image, flow) & unclipped
        typical = typical_misfit(misfit, inside)
        weight = inside * np.float32(self.counted) / (0.7 * misfit + 0.3 * typical + np.float32(1e-10))
        return Evidence(self.tensor * weight, (mean * self.mean_slopes - np.stack([sx, sy])) * weight, misfit, inside)
