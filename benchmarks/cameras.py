"""Scores merging on real bursts of JPEGs or PNGs, which have no truth: half of the frames serve as one.

    python benchmarks/cameras.py burst-1 burst-2

Every other frame is merged. The rest are aligned to the first as flat pictures, and averaged. Their own noise adds the
same error to every result, so the gaps between scores are too small. The scene must be still, and flat or shot from
one place. Up to 16 frames count, and of each the middle 768 x 768 pixels.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from burstcli import Options, merge
from burstcli.simulation import find_photos

MOST_FRAMES, SIDE = 16, 768
REACH = 48  # pixels that a frame may have moved, which are not scored
SCORED = np.s_[REACH:-REACH, REACH:-REACH]


def aligned(picture: np.ndarray, first: np.ndarray) -> np.ndarray:
    """`picture` as `first` sees it, and as bright."""
    ours, its = (cv2.GaussianBlur(each.mean(2), (0, 0), 2) for each in (first, picture))
    motion = np.eye(3, dtype=np.float32)
    motion[:2, 2] = np.subtract(cv2.minMaxLoc(cv2.matchTemplate(its, ours[SCORED], cv2.TM_CCOEFF_NORMED))[3], REACH)
    motion = cv2.findTransformECC(ours, its, motion, cv2.MOTION_HOMOGRAPHY)[1]
    moved = cv2.warpPerspective(picture, motion, ours.shape[::-1], flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP)
    return moved * first[SCORED].mean((0, 1)) / moved[SCORED].mean((0, 1))


def scores(paths: list[Path], qualities: list[str]) -> list[float]:
    """In dB of 8-bit sRGB: the first frame, the plain average of the merged frames, and their merge at each quality."""
    height, width = cv2.imread(paths[0]).shape[:2]
    left, top = (max(side - SIDE, 0) // 2 for side in (width, height))
    crop = left, top, min(width, SIDE), min(height, SIDE)
    first, *others = (cv2.imread(path)[top:, left:][:SIDE, :SIDE].astype(np.float32) for path in paths)
    views = [first, *(aligned(picture, first) for picture in others)]
    results = [first, np.mean(views[::2], 0)]
    with tempfile.TemporaryDirectory() as scratch:
        for quality in qualities:
            merge("denoise", paths[::2], f"{scratch}/out.png", Options(quality=quality, reference=0, crop=crop))
            results.append(cv2.imread(f"{scratch}/out.png"))
    truth = np.mean(views[1::2], 0)
    return [float(-10 * np.log10(np.mean((result - truth)[SCORED] ** 2) / 255**2)) for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bursts", nargs="+", type=Path)
    parser.add_argument("--quality", nargs="+", default=["fast", "standard"])
    arguments = parser.parse_args()
    print(f"{'dB':20}{'frames':>7}", *(f"{name:>9}" for name in ("one frame", "average", *arguments.quality)))
    for burst in arguments.bursts:
        paths = find_photos(burst)[:MOST_FRAMES]
        found = scores(paths, arguments.quality)
        print(f"{burst.name:20}{len(paths[::2]):7}", *(f"{score:9.2f}" for score in found), flush=True)


if __name__ == "__main__":
    main()
