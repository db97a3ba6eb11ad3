"""The lens blur, read from the sharpest edges in the reference frame.

No edge can be sharper than the lens lets it be, so undoing this much blur makes no halo.
"""

import numpy as np

from burstcli.burst import PackedFrame, unpack_cells
from burstcli.calibration.noise import Noise
from burstcli.parallel import threaded_map

USUAL_BLUR_PX = 0.45
# Measured on photographs seen through Gaussian lenses: the 95th percentile of `edge_steepness` for each blur.
STEEPNESS, BLUR_PX = (0.62, 0.68, 0.81, 0.97), (0.7, 0.6, 0.45, 0.3)
EDGE_SIGMAS = 25
LEAST_EDGES = 300
MOST_BANDS, BAND_ROWS = 24, 16


def edge_steepness(frame: PackedFrame, noise: Noise, clip_level: float) -> np.ndarray:
    """For every clean edge along the green diagonals: the share of its rise that falls in its steepest step."""
    green = len(frame.planes) // 2
    height = frame.planes.shape[1]
    tops = range(0, height - 3, max(BAND_ROWS, height // MOST_BANDS))

    def in_band(top: int) -> np.ndarray:
        band, found = unpack_cells(frame.linear(frame.planes[:, top : top + BAND_ROWS])[green]), []
        for image, parity in ((band, 1), (band[:, ::-1], 0)):
            for row in (0, 1):
                sites = np.s_[row::2, (row + parity) % 2 :: 2]
                first, last = image[:-5, :-5][sites], image[5:, 5:][sites]
                level = np.maximum(first, last)
                strong = (last - first) ** 2 > np.maximum(EDGE_SIGMAS**2 * noise.variance(level), 0.1 * level**2)
                y, x = np.nonzero(strong & (level < 0.95 * clip_level))
                profile = np.stack([image[k:, k:][sites][y, x] for k in range(6)])
                steps = np.diff(profile, axis=0) / (profile[5] - profile[0])
                found.append(steps[2, (steps.argmax(0) == 2) & (steps.min(0) > -0.06)])
        return np.concatenate(found)

    return np.concatenate(list(threaded_map(in_band, tops)))


def measure_blur(frame: PackedFrame, noise: Noise, clip_level: float) -> float:
    """Sigma of lens and pixel aperture together, in sensor pixels; the usual one if noise hides the edges."""
    steepness = edge_steepness(frame, noise, clip_level)
    if len(steepness) < LEAST_EDGES:
        return USUAL_BLUR_PX
    return float(np.interp(np.quantile(steepness, 0.95), STEEPNESS, BLUR_PX))
