"""Makes a frame count for less where its wide colours are not the reference's, as under stage lights.

The fast network judges blocks of 8 pixels, where noise hides such a tint, and would let the frame in by patches.
"""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, PackedFrame
from burstcli.calibration.changes import exposed_alike
from burstcli.registration.sampling import Samples

SMOOTHING = 1.5  # in blocks
CHANGE, SLOPE_SHARE, NOISE_SIGMAS = 0.05, 0.15, 2.0  # allowed: of the light, of its range nearby, and for noise
RENDERED_SIGMAS = 8.0  # a camera's noise reduction leaves wide, coloured patches
DISTRUST = 10.0
NEAR = np.ones((3, 3), np.uint8)


def smoothed(colours: np.ndarray) -> np.ndarray:
    return np.atleast_3d(cv2.GaussianBlur(colours, (7, 7), SMOOTHING))


def weigh_tints(samples: Samples, frames: Sequence[PackedFrame], noises: np.ndarray) -> None:
    """In place. `noises` is (T, 2). A bracket's other exposures are left as they are."""
    colours = PLANE_COLOURS[frames[0].kind].reshape(-1, 1)
    members = (colours == np.unique(colours)).astype(np.float32)
    counts, side = members.sum(0), samples.block
    mix = np.tile(members / counts, (side, 1)) / side**2

    def by_block(index: int) -> np.ndarray:
        """Rows first, since a cell's planes lie together in memory."""
        rows = np.moveaxis(samples.nearest[index], 0, -1).reshape(samples.valid.shape[2], side, -1).sum(1)
        return rows.reshape(len(rows), -1, len(mix)) @ mix

    first = by_block(0)
    light = smoothed(first).clip(0, np.inf)
    allowed = CHANGE * light + SLOPE_SHARE * np.atleast_3d(cv2.morphologyEx(light, cv2.MORPH_GRADIENT, NEAR))
    sigmas = RENDERED_SIGMAS if frames[0].camera.rendered else NOISE_SIGMAS
    pooled = np.float32(4 * np.pi * (SMOOTHING * side) ** 2) * np.broadcast_to(counts, light.shape)
    for index, frame in enumerate(frames):
        if index and exposed_alike(frame, frames[0], frame.gain[1]):
            (shot, read), valid = noises[0] + noises[index], samples.valid[index, 0]
            apart = np.abs(smoothed((by_block(index) - first) * np.sign(valid)[..., None]))
            apart /= allowed + sigmas * np.sqrt((shot * light + read) / pooled)
            excess = reduce(np.maximum, cv2.split(apart)) - 1
            valid /= 1 + DISTRUST * np.maximum(excess, 0) ** 2
