"""Scores merging on real bursts of JPEGs or PNGs, which have no truth: half of the frames serve as one.

    python benchmarks/cameras.py burst-1 burst-2

Every other frame is merged. The rest are aligned to the first as flat pictures, and averaged. Their noise is not that of
the merged frames, so it adds the same error to every result: the order of the scores holds, and their gaps are too small.
The scene must be still and of one depth. Large frames are scored in their middle.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from bursts import INNER

from burstcli import Options, merge_frames, read_frames
from burstcli.simulation import find_photos, read_photo

MOST_FRAMES, SIDE = 16, 720
BORDER = 32  # that some frames may not show


def aligned(picture: np.ndarray, first: np.ndarray, corner: np.ndarray) -> np.ndarray:
    """`picture` over `first`, which is cut from its own frame at `corner`, and at that one's brightness."""
    size, flags = first.shape[1::-1], cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP
    part, whole = (cv2.GaussianBlur(each.mean(2), (0, 0), 2) for each in (first, picture))
    inner = 4 * BORDER if min(size) == SIDE else BORDER
    likeness = cv2.matchTemplate(whole, part[inner:-inner, inner:-inner], cv2.TM_CCOEFF_NORMED)
    motion = np.eye(3, dtype=np.float32)
    motion[:2, 2] = np.subtract(cv2.minMaxLoc(likeness)[3], inner)
    motion = cv2.findTransformECC(part, whole, motion, cv2.MOTION_HOMOGRAPHY)[1]
    moved = cv2.warpPerspective(picture, motion, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return moved * first.mean((0, 1)) / moved.mean((0, 1))
