"""Small squares that stand for a whole frame, so that a measurement's cost does not grow with its size."""

import numpy as np

from burstcli.burst import CLIP_MARGIN, PackedFrame, block_mean

SAMPLES_ACROSS = 4  # of a square, by which its light is judged
USUAL_SHARES, STANDING_OUT = (0.1, 0.9), 3  # quantiles of the squares' light; and a subject's factor beyond them
DARKEST = 0.03  # of the brightest square; under it, noise could make one stand out
MOST_SUBJECTS = 12


def lattice(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(N, 2) places, x first, row by row."""
    return np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)


def subject_corners(frame: PackedFrame, side: int, clip_level: float) -> np.ndarray:
    """(N, 2) of the squares that are far brighter or darker than the rest: a lattice would miss a moon, or a bird."""
    rows, columns = (length // side for length in frame.planes.shape[1:3])
    if not rows or not columns:
        return np.zeros((0, 2), int)
    stride = side // SAMPLES_ACROSS
    values = frame.linear(frame.planes[:, stride // 2 : rows * side : stride, stride // 2 : columns * side : stride])
    light, burnt = (
        block_mean(part.astype(np.float32), SAMPLES_ACROSS).ravel()
        for part in (values.mean((0, 3)), values.max((0, 3)) > CLIP_MARGIN * clip_level)
    )
    light = np.maximum(light, 0) + float(light.max()) * DARKEST + 1e-9
    low, high = np.quantile(light, USUAL_SHARES)
    oddness = np.maximum(light / high, low / light) * (1 - burnt) ** 2
    oddest = np.argsort(-oddness)[:MOST_SUBJECTS]
    return np.stack(np.divmod(oddest[oddness[oddest] > STANDING_OUT], columns)[::-1], 1) * side


def read_probes(frame: PackedFrame, corners: np.ndarray, side: int) -> np.ndarray:
    """(C, N, side, side, 4) linear values. `corners` are (N, 2), x first, in packed pixels."""
    planes = frame.planes
    return frame.linear(np.stack([planes[:, y : y + side, x : x + side] for x, y in corners], 1))
