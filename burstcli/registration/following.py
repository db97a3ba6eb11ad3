"""Coarse-to-fine Lucas-Kanade: one smooth motion for the whole frame, plus local flow where the data insist.

Every change of local flow is shrunk by how likely noise alone was to ask for it, so a rigid scene ends with
the global motion, which thousands of cells determine, while parallax and moving subjects are still followed.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from burstcli.registration import pyramid
from burstcli.registration.pyramid import Evidence, Template
from burstcli.registration.rematching import rematch

SETTLED = 0.15  # pixels of a coarse level: after so small a step, the next level does the rest
FINALLY_SETTLED, UNSETTLED_SHARE = 0.03, 0.02  # likewise of the finest level, in all but this share of its cells
FIT_BLOCKS = 16  # the global motion is fitted to at most this many blocks a side
NON_RIGID_SPREAD = 1e-3  # expected zoom, shear and bend, as a share of the frame: rolling shutter and perspective
# Gaussian sigmas in cells, over which a change is fitted and judged; and the chi-square that noise stays under.
WINDOWS = ((3.0, 3.0, 7.0), (1.3, 2.0, 4.0), (0.6, 1.5, 4.0))
# Where local flow has reached this many pixels, something does move, and that share of the chi-square is enough.
MOVING, LEAST_CAUTION = 0.15, 0.3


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


def caution_at(local: np.ndarray) -> np.ndarray:
    return 1 - (1 - LEAST_CAUTION) * np.minimum(cv2.GaussianBlur(np.hypot(*local), (0, 0), 2) / MOVING, 1)


def local_change(tensor: np.ndarray, pull: np.ndarray, caution: np.ndarray | float) -> np.ndarray:
    total = np.zeros_like(pull)
    for sigma, judged, chance in WINDOWS:
        area, threshold = 4 * np.pi * sigma**2, chance * caution  # the area is the cells that a Gaussian is worth
        near = each(cv2.GaussianBlur, np.concatenate([tensor, pull - times(tensor, total)]), (0, 0), sigma) * area
        change = solve(near[:3], near[3:], 1.0)
        surprise = cv2.GaussianBlur((change * near[3:]).sum(0), (0, 0), judged)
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


def settled(steps: np.ndarray, finest: bool) -> bool:
    return bool(np.mean(steps > FINALLY_SETTLED) < UNSETTLED_SHARE if finest else steps.max() < SETTLED)


def follow(
    templates: Sequence[Template],
    levels: Sequence[np.ndarray],
    start: np.ndarray,
    ceiling: float | None,
    passes: int,
    searched: int | None,
) -> np.ndarray:
    """One frame's flow (2, rows, columns) in pixels of the finest level, from the affine `start` in those pixels.

    The finest level gets up to `passes` steps. At depth `searched`, lost subjects are looked for far and wide.
    """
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
        basis, caution = terms * np.float32(unit), caution_at(local)
        for turn in range(passes if depth == 0 else 2 if depth == 1 else 3):
            rigid = evaluate(motion, basis)
            seen = template.compare(image, rigid + local, ceiling)
            if turn == 0 and (depth > 0 or passes > 1) and np.abs(local).max() > 0.3:
                alone = template.compare(image, rigid, ceiling)
                keep = where_local_helps(seen, alone)
                local *= keep
                seen = Evidence(*(keep * a + (1 - keep) * b for a, b in zip(seen, alone, strict=True)))
            search = depth == searched and turn == 0
            better = rematch(template, image, rigid + local, seen, rigid, search) if turn < min(passes, 2) else None
            if better is not None:
                local, seen = better - rigid, template.compare(image, better, ceiling)
            change = global_change(seen, 1 / (1 + 10 * (local * local).sum(0)), terms, motion, unit)
            motion += change
            rigid_step = evaluate(change, basis)
            local_step = local_change(seen.tensor, seen.pull - times(seen.tensor, rigid_step), caution)
            local += local_step
            if settled(np.abs(rigid_step + local_step), finest=depth == 0):
                break
    return evaluate(motion, basis) + local
