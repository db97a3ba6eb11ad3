"""The small blocks in which noise is measured: where they lie, and their spectra."""

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.probes import subject_corners
from burstcli.scene import Window

BLOCK = 6
PROBE_SIDE, PROBES_ACROSS = 10 * BLOCK, 6

_index = np.arange(BLOCK)
_cosines = np.cos((2 * _index + 1) * _index[:, None] * np.pi / (2 * BLOCK))
_cosines /= np.linalg.norm(_cosines, axis=1, keepdims=True)
DCT = np.kron(_cosines, _cosines).astype(np.float32)
FREQUENCY = (_index + _index[:, None]).ravel()
COARSE, FINE = (FREQUENCY > 0) & (FREQUENCY <= 2), FREQUENCY >= 6


def probes(frame: PackedFrame, clip_level: float) -> list[Window]:
    """Windows spread over the frame and on any small subject, so that the cost does not grow with its size."""

    def spans(length: int) -> list[tuple[int, int]]:
        if length <= PROBE_SIDE * PROBES_ACROSS:
            return [(0, length // BLOCK * BLOCK)]
        return [(int(start), PROBE_SIDE) for start in np.linspace(0, length - PROBE_SIDE, PROBES_ACROSS)]

    _, height, width, _ = frame.planes.shape
    spread = [Window(left, top, across, down) for top, down in spans(height) for left, across in spans(width)]
    subjects = subject_corners(frame, PROBE_SIDE, clip_level).tolist() if len(spread) > 1 else []
    return spread + [Window(left, top, PROBE_SIDE, PROBE_SIDE) for left, top in subjects]


def blocks(planes: np.ndarray) -> np.ndarray:
    """(T, P, h, w) to (T, P, blocks, BLOCK^2)."""
    count, depth, height, width = planes.shape
    cut = planes.reshape(count, depth, height // BLOCK, BLOCK, width // BLOCK, BLOCK)
    return cut.swapaxes(3, 4).reshape(count, depth, -1, BLOCK**2)


def spectra(values: np.ndarray) -> np.ndarray:
    """Each block's power at every `FREQUENCY`."""
    return (values[..., None, :] @ DCT.T)[..., 0, :] ** 2  # one large product would leave BLAS's threads spinning
