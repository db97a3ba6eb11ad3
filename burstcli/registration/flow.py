"""Coarse-to-fine Lucas-Kanade: one smooth motion for the whole frame, plus local flow where the data insist.

Every change of local flow is shrunk by how likely noise alone was to ask for it, so a rigid scene ends with
the global motion, which thousands of cells determine, while parallax and moving subjects are still followed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from burstcli.burst import PackedFrame
from burstcli.options import Quality
from burstcli.parallel import frame_workers, threaded_map
from burstcli.progress import Progress, silent
from burstcli.registration import pyramid
from burstcli.registration.coarse import rescale
from burstcli.registration.pyramid import CELL, Evidence, Template
from burstcli.registration.sky import Sky
from burstcli.scene import Window

# The finest level's pixel in packed pixels, for small and for large frames, which have cells enough to average over.
FINEST_STEPS = {"fast": (1, 2), "standard": (0.5, 1), "best": (0.5, 0.5)}
BORDER_CELLS = 3
WIDEST_RUNG = 10  # a ratio of exposures
SETTLED = 0.15  # pixels of a coarse level: after so small a step, the next level does the rest
FIT_BLOCKS = 16  # the global motion is fitted to at most this many blocks a side
NON_RIGID_SPREAD = 1e-3  # expected zoom, shear and bend, as a share of the frame: rolling shutter and perspective
WINDOWS = ((3.0, 3.0), (1.3, 3.0))  # Gaussian sigma in cells, and the chi-square (2 degrees) that noise stays under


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
        large = cv2.resize(parts.reshape(-1, parts.shape[3]), None, fx=cell, fy=cell)
        inner = window._replace(left=x + cell, top=y + cell)
        return large.reshape(len(parts), 2, -1, large.shape[1])[..., *inner.slices]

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


def monomials(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = np.broadcast_arrays(x, y)
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y])


def non_rigid_precision() -> np.ndarray:
    """(12, 12): penalises every part of a quadratic motion except shift and roll."""
    parts = np.eye(12)[[1, 2, 3, 4, 5, 8, 9, 10, 11]]
    parts[1, 7] = 1
    return parts.T @ parts / NON_RIGID_SPREAD**2


def solve(tensor: np.ndarray, pull: np.ndarray, damping: float) -> np.ndarray:
    xx, xy, yy = tensor[0] + damping, tensor[1], tensor[2] + damping
    determinant = np.maximum(xx * yy - xy * xy, 1e-4 * xx * yy)
    return np.stack([yy * pull[0] - xy * pull[1], xx * pull[1] - xy * pull[0]]) / determinant


def times(tensor: np.ndarray, change: np.ndarray) -> np.ndarray:
    return tensor[:2] * change[0] + tensor[1:] * change[1]


def each(operation: Callable[..., np.ndarray], parts: np.ndarray, *arguments: object, **options: object) -> np.ndarray:
    return np.stack([operation(part, *arguments, **options) for part in parts])


def global_change(seen: Evidence, trust: np.ndarray, terms: np.ndarray, motion: np.ndarray, unit: float) -> np.ndarray:
    """The robust update (2, 6) of the quadratic `motion`, whose unit is `unit` pixels of this level."""
    rows, columns = trust.shape
    blocks = (min(columns, FIT_BLOCKS), min(rows, FIT_BLOCKS))
    cells = trust.size / (blocks[0] * blocks[1])
    pooled = each(cv2.resize, np.concatenate([seen.tensor, seen.pull]) * trust, blocks, interpolation=cv2.INTER_AREA)
    tensor, pull = np.split(pooled.reshape(5, -1).astype(float) * cells, [3])
    basis = each(cv2.resize, terms, blocks, interpolation=cv2.INTER_AREA).reshape(6, -1).astype(float) * unit
    prior, change = non_rigid_precision(), np.zeros((2, 6))
    for _ in range(3):
        left = pull - times(tensor, change @ basis)
        surprise = (left * solve(tensor, left, 1.0)).sum(0)
        weight = 1 / (1 + surprise / max(6.0, 3 * np.median(surprise)))
        xx, xy, yy = ((basis * (weight * part)) @ basis.T for part in tensor)
        normal = np.block([[xx, xy], [xy, yy]]) + prior + unit**2 * np.eye(12)
        change = np.linalg.solve(normal, ((weight * pull) @ basis.T).ravel() - prior @ motion.ravel()).reshape(2, 6)
    return change


def local_change(tensor: np.ndarray, pull: np.ndarray) -> np.ndarray:
    total = np.zeros_like(pull)
    for sigma, threshold in WINDOWS:
        area = 4 * np.pi * sigma**2  # the cells that a Gaussian window is worth
        near = each(cv2.GaussianBlur, np.concatenate([tensor, pull - times(tensor, total)]), (0, 0), sigma) * area
        change = solve(near[:3], near[3:], 1.0)
        surprise = cv2.GaussianBlur((change * near[3:]).sum(0), (0, 0), sigma)
        total += np.clip(change * (1 - threshold / np.maximum(surprise, threshold)), -1.5, 1.5)
    return total


def where_local_helps(local: Evidence, rigid: Evidence) -> np.ndarray:
    """0..1 per cell. Coarse levels smear a subject's motion over its surroundings; this takes it back."""
    both = local.inside & rigid.inside
    with_local, without = (pyramid.smooth(seen.misfit * both) for seen in (local, rigid))
    return np.where(both, np.clip((without / (with_local + 1e-12) - 0.95) / 0.1, 0, 1), 1).astype(np.float32)


def doubled(flow: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A level's flow on the next finer level's cells."""
    enlarged = 2 * each(cv2.resize, flow, None, fx=2, fy=2)
    return np.pad(enlarged, ((0, 0), (0, rows), (0, columns)), "edge")[:, :rows, :columns]


def evaluate(motion: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return np.einsum("ak,kyx->ayx", motion.astype(np.float32), basis)


def follow(
    templates: Sequence[Template], levels: Sequence[np.ndarray], start: np.ndarray, ceiling: float | None, passes: int
) -> np.ndarray:
    """One frame's flow (2, rows, columns) in pixels of the finest level, from the affine `start` in those pixels."""
    centre = (np.array(levels[0].shape[::-1]) - 1) / 2
    radius = float(centre.max())
    motion = np.zeros((2, 6))  # quadratic in position; both in radii from the centre
    motion[:, 1:3] = start[:2, :2] - np.eye(2)
    motion[:, 0] = (motion[:, 1:3] @ centre + start[:2, 2]) / radius
    local = np.zeros((2, 1, 1), np.float32)
    for depth in reversed(range(len(levels))):
        template, image, unit = templates[depth], levels[depth], radius / 2**depth
        x, y = (
            ((at + 0.5) * 2**depth - 0.5 - mid) / radius
            for at, mid in zip((template.x, template.y), centre, strict=True)
        )
        terms = monomials(x, y).astype(np.float32)
        local = doubled(local, *terms.shape[1:])
        basis = terms * np.float32(unit)
        for turn in range(passes if depth == 0 else 2 if depth == 1 else 3):
            seen = template.compare(image, evaluate(motion, basis) + local, ceiling)
            if turn == 0 and depth > 0 and np.abs(local).max() > 0.3:
                alone = template.compare(image, evaluate(motion, basis), ceiling)
                keep = where_local_helps(seen, alone)
                local *= keep
                seen = Evidence(*(keep * a + (1 - keep) * b for a, b in zip(seen, alone, strict=True)))
            change = global_change(seen, 1 / (1 + 10 * (local * local).sum(0)), terms, motion, unit)
            motion += change
            rigid_step = evaluate(change, basis)
            local_step = local_change(seen.tensor, seen.pull - times(seen.tensor, rigid_step))
            local += local_step
            if depth > 0 and np.abs(rigid_step + local_step).max() < SETTLED:
                break
    return evaluate(motion, basis) + local


def rungs(gains: Sequence[float]) -> list[list[int]]:
    """All frames but the first, from dark to bright, in groups that lie within `WIDEST_RUNG` of the group before."""
    groups: list[list[int]] = [[]]
    foot = gains[0]
    for index in sorted(range(1, len(gains)), key=gains.__getitem__):
        if groups[-1] and gains[index] > WIDEST_RUNG * foot and gains[groups[-1][-1]] > 2 * foot:
            foot = gains[groups[-1][-1]]
            groups.append([])
        groups[-1].append(index)
    return groups


def register(
    frames: Sequence[PackedFrame],
    motions: Sequence[np.ndarray],
    clip_level: float,
    quality: Quality,
    progress: Progress = silent,
    sky: Sky | None = None,
) -> Flow:
    """Registers every frame to the first, starting from affine `motions` in packed pixels.

    All that a wide bracket's brightest frames show is noise in the first, so the frames between lend it their shadows.
    A `sky` is left out, so that it cannot drag the land along, and means that the camera stood still.
    """
    step, gains = FINEST_STEPS[quality][frames[0].large], [float(frame.gain[1]) for frame in frames]
    floor = 0.3 * max(float(frames[0].linear(frames[0].planes[:, ::4, ::4]).mean()), 1e-6)

    def level_of(index: int) -> np.ndarray:
        return pyramid.finest_level(frames[index], step, floor)

    def ceiling_of(index: int) -> float:
        return (0.6 * clip_level / max(gains[index], 1) + floor) ** 0.5

    def templates_of(finest: np.ndarray) -> list[Template]:
        plain = [Template.of(level) for level in pyramid.build(finest)]
        return [t.counting(sky.land_share(t.x, t.y, step * 2**n)) for n, t in enumerate(plain)] if sky else plain

    def register_one(index: int) -> np.ndarray:
        start = np.eye(3) if sky else rescale(motions[index], 1 / step)
        ceiling = None if 0.8 < gains[index] < 1.25 else ceiling_of(index)
        return follow(templates, pyramid.build(level_of(index)), start, ceiling, 2 if step < 1 else 1)

    templates = templates_of(level_of(0))
    rows, columns = (cells + 2 * BORDER_CELLS for cells in templates[0].tensor.shape[1:])
    grid, done = np.zeros((len(frames), 2, rows, columns), np.float32), 0
    for rung in rungs(gains):
        for index, flow in zip(rung, threaded_map(register_one, rung, frame_workers()), strict=True):
            grid[index] = each(np.pad, flow * step, BORDER_CELLS, "reflect", reflect_type="odd")
            progress("Registering", done := done + 1, len(frames) - 1)
        if done < len(frames) - 1:
            templates = templates_of(templates[0].with_shadows_of(level_of(index), flow, ceiling_of(index)))
    return Flow(grid, round(CELL * step), sky=sky)
