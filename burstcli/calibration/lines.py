"""Repairs columns and rows of the sensor that are dead, stuck or too bright, as on many an ageing CCD.

Like a hot pixel, such a line stays put and leaves the adjacent ones alone. A wire in the scene moves or, on a tripod,
spreads to them through the lens.
"""

from collections.abc import Sequence

import numpy as np

from burstcli.burst import PackedFrame, block_mean, unpack_cells
from burstcli.calibration.hot_pixels import around, put
from burstcli.calibration.noise import Noise
from burstcli.parallel import threaded_map

STRETCH = 32  # packed pixels along a line that are averaged
LEAST_STRETCHES = 3  # in which it must stand out
REACH = 4  # sensor pixels to each side with which it is compared
TEXTURE_MARGIN = 3  # times the steps between those of its own colour
OUTLIER_SIGMAS = 5
WIRE_SPILL = 0.04  # share of a thin line's contrast that a sharp lens still puts on each adjacent one
# The mean of a pixel's own colour to each side, plus the curvature that the other colour shows.
STEPS, TAPS = np.array([-3, -2, -1, 1, 2, 3]), np.array([-0.25, 0.5, 0.25, 0.25, 0.5, -0.25])


def stretches(frame: PackedFrame, axis: int) -> np.ndarray:
    """(S, 2, L) linear means, of S stretches of the two colours in each of L rows (`axis` 0) or columns (1)."""
    block = (1, STRETCH) if axis == 0 else (STRETCH, 1)
    means = block_mean(frame.planes[0], *block)
    image = unpack_cells(frame.linear(means[None]))[0]
    return (image.T if axis == 0 else image).reshape(-1, 2, image.shape[axis])


def faulty_lines(frame: PackedFrame, axis: int, noise: Noise) -> np.ndarray:
    """The sensor rows (`axis` 0) or columns (1) that the scene cannot explain."""
    means = stretches(frame, axis)

    def beside(step: int) -> np.ndarray:
        return means[..., REACH + step : means.shape[2] - REACH + step]

    def excess(step: int) -> np.ndarray:
        return beside(step) - (beside(step - 2) + beside(step + 2)) / 2

    own, (far_left, left, right, far_right) = excess(0), map(beside, (-4, -2, 2, 4))
    beyond = np.abs(own) - np.abs(left - right) / 2
    texture = np.maximum(np.abs(left - far_left), np.abs(right - far_right))
    sigma = np.sqrt(noise.variance(left) / STRETCH) + frame.step.max() / 4  # the means are rounded to counts
    found = (beyond > np.maximum(TEXTURE_MARGIN * texture, OUTLIER_SIGMAS * sigma)).all(1)
    lines = np.flatnonzero(found.sum(0) >= LEAST_STRETCHES)
    if not len(lines):
        return lines
    seen = found[:, None, lines] * np.sign(own[..., lines])
    spill, contrast = ((part[..., lines] * seen).sum((0, 1)) for part in ((excess(-1) + excess(1)) / 2, own))
    return lines[spill < WIRE_SPILL * contrast] + REACH


def repair_lines(frames: Sequence[PackedFrame], typical: PackedFrame, noise: Noise) -> int:
    """In place, over their whole length. Returns how many pixels were repaired. `noise` is that of `typical`."""
    sides = 2 * np.array(typical.planes.shape[1:3])
    if sides.min() < 2 * STRETCH * LEAST_STRETCHES:
        return 0
    witness = max(frames, key=lambda frame: (frame.exposure == typical.exposure, frame is not typical))

    def find(axis: int) -> np.ndarray:
        lines = faulty_lines(typical, axis, noise)
        return np.intersect1d(lines, faulty_lines(witness, axis, noise)) if len(lines) else lines

    found = [(axis, line) for axis, lines in enumerate(threaded_map(find, (0, 1))) for line in lines]
    for axis, line in found:
        places = np.insert(np.arange(sides[1 - axis])[:, None], axis, line, 1)
        across = np.insert(STEPS[:, None], 1 - axis, 0, 1)
        for frame in frames:
            near = around(frame.planes, places, across)
            put(frame.planes, places, (near @ TAPS).clip(near.min(1), near.max(1)))
    return sum(int(sides[1 - axis]) for axis, _ in found)
