"""Small squares that stand for a whole frame, so that a measurement's cost does not grow with its size."""

import numpy as np

from burstcli.burst import PackedFrame


def lattice(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """(N, 2) places, x first, row by row."""
    return np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)


def read_probes(frame: PackedFrame, corners: np.ndarray, side: int) -> np.ndarray:
    """(C, N, side, side, 4) linear values. `corners` are (N, 2), x first, in packed pixels."""
    planes = frame.planes
    return frame.linear(np.stack([planes[:, y : y + side, x : x + side] for x, y in corners], 1))
