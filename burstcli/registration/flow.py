"""The motion of every frame, as registration leaves it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from burstcli.registration.sky import Sky
from burstcli.scene import Window

BORDER_CELLS = 3
OUTLINE_JUMP = 1.5  # cells that differ by more show different things, and a flow between theirs fits neither


@dataclass(frozen=True, eq=False)
class Flow:
    """Reference pixel p shows at p + flow in each frame. Everything is in packed pixels."""

    grid: np.ndarray  # (T, 2, rows, columns), x first, with `BORDER_CELLS` extrapolated all round
    cell: int
    shift: tuple[float, float] = (0.0, 0.0)  # added to every frame's
    sky: Sky | None = None  # where it lies, its own motion replaces the grid's

    def of(self, frames: list[int]) -> "Flow":
        return replace(self, grid=self.grid[frames], sky=self.sky and self.sky.of(frames))

    def dense(self, window: Window, block: int = 1) -> np.ndarray:
        """(T, 2, h, w): the flow at the centre of each `block` x `block` pixels of `window`."""
        cell, window = self.cell // block, window.times(1 / block)
        (row, y), (column, x) = (divmod(start + (BORDER_CELLS - 1) * cell, cell) for start in window[1::-1])
        rows, columns = ((start + side) // cell + 3 for start, side in ((y, window.height), (x, window.width)))
        parts = (
            self.grid[..., row : row + rows, column : column + columns]
            + np.array(self.shift, np.float32)[:, None, None]
        )
        # As one tall picture; the parts run into each other only in their outer cells, which are cut off.
        tall, inner = parts.reshape(-1, parts.shape[3]), window._replace(left=x + cell, top=y + cell)

        def enlarged(how: int) -> np.ndarray:
            large = cv2.resize(tall, None, fx=cell, fy=cell, interpolation=how)
            return large.reshape(len(parts), 2, -1, large.shape[1])[..., *inner.slices]

        smooth = enlarged(cv2.INTER_LINEAR)
        if np.ptp(parts, (2, 3)).max() < OUTLINE_JUMP:
            return smooth
        own = enlarged(cv2.INTER_NEAREST)
        return np.where(np.abs(smooth - own).max(1, keepdims=True) > OUTLINE_JUMP / 2, own, smooth)

    def places(self, window: Window, block: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """(T, 2, h, w): where each frame has the corner of each block; and (T, 1, h, w), whether it shows it there."""
        rows, columns = (np.arange(span.start, span.stop, block, dtype=np.float32) for span in window.slices)
        corners = np.array(np.meshgrid(columns, rows))
        moves = self.dense(window, block)
        shown = np.ones_like(moves[:, :1], bool)
        if self.sky:
            starry, drift, unhidden = self.sky.motion(corners + (block - 1) / 2)
            moves[..., starry], shown[:, 0, starry] = drift + np.array(self.shift)[:, None], unhidden
        return corners + moves, shown

    def at(self, points: np.ndarray) -> np.ndarray:
        """(T, n, 2): roughly every frame's flow at whole `points` (n, 2), x first."""
        columns, rows = (points // self.cell + BORDER_CELLS).T
        moves = self.grid[:, :, rows, columns]
        if self.sky:
            starry, drift, _ = self.sky.motion(points.T)
            moves[..., starry] = drift
        return moves.swapaxes(1, 2) + self.shift
