"""The noise of a burst, from one frame alone."""

import numpy as np

from burstcli.burst import CLIP_MARGIN, PackedFrame
from burstcli.calibration.blocks import BLOCK, FINE, FREQUENCY, blocks, probes, spectra
from burstcli.calibration.noise import Noise
from burstcli.calibration.noise_fit import fit

CELL_WEIGHT = 4.8  # a little over a cell's 4 pixels, since its finest frequencies hold less of a grain than others
MOST_GRAIN = 4


def with_grain(noise: Noise, of_cells: Noise, level: float) -> Noise:
    """A processed frame's `noise`, raised to what white noise would need to leave as much in means of 2 x 2 pixels.

    Its grain is wider than a pixel, and the networks would take it for detail, or for motion.
    """
    return noise.times(float(np.clip(of_cells.variance(level) / noise.variance(level), 1, MOST_GRAIN)))


def spatial_noise(frame: PackedFrame, clip_level: float, clipped: bool) -> Noise:
    """From one frame: the finest frequencies of the blocks that have the least of the coarse ones."""

    def estimate(values: np.ndarray, weight: float = 1) -> Noise:
        values = values[values.max(-1) < CLIP_MARGIN * clip_level]
        power = spectra(values)
        texture, fine = power[:, (FREQUENCY > 0) & ~FINE].mean(1), power[:, FINE].mean(1)
        return fit(values.mean(1), texture, weight * fine, frame, clipped)

    parts = [blocks(np.moveaxis(frame.linear(frame.cut(window).planes), -1, 1)) for window in probes(frame, clip_level)]
    by_plane = np.concatenate([part.reshape(4 * len(part), -1, BLOCK**2) for part in parts], 1)
    noise = estimate(by_plane)
    if not frame.processed:
        return noise
    return with_grain(noise, estimate(by_plane.mean(0), CELL_WEIGHT), float(np.median(by_plane[..., 0])))


def fog_level(spatial: Noise) -> float:
    """The most that a finished picture's blacks can be raised by noise that its camera cut off at 0."""
    return MOST_GRAIN * spatial.shot + spatial.read**0.5
