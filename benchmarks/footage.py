"""Scores merging on real motion: clean video frames are shot again as a handheld, noisy RAW burst.

    python benchmarks/footage.py vid4/walk vid4/foliage

Each folder holds one clip's frames as pictures, whose names sort by time.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from bursts import CAMERA, INNER, LIGHT, developed_psnr, in_camera, merged

from burstcli import Frame
from burstcli.simulation import Shoot, find_photos, read_photo, shoot_burst

NOISES = {"indoor": (4e-3, 5e-5), "night": (4e-2, 6e-3)}  # shot and read


def reshot(paths: list[Path], reference: int, shot: float, read: float) -> tuple[list[Frame], np.ndarray]:
    """The frames, and the reference's view without noise."""
    frames = []
    for index, path in enumerate(paths):
        scene = in_camera((read_photo(path) / 255) ** 2.2)
        pair = shoot_burst(scene, Shoot(2, shot=shot, read=read, light=LIGHT, seed=index))  # only the second is shifted
        frames.append(replace(pair.as_frames(CAMERA)[index != reference], name=path.name))
        if index == reference:
            truth = pair.truth
    return frames, truth


def score(frames: list[Frame], truth: np.ndarray, quality: str, reference: int) -> float:
    return developed_psnr(merged("denoise", frames, quality, reference)[INNER], truth[INNER])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--frames", type=int, default=8)
    parser.add_argument("--every", type=int, default=2, help="video frames from one shot to the next")
    parser.add_argument("--quality", nargs="+", default=["fast", "standard"])
    arguments = parser.parse_args()
    middle = (arguments.frames - 1) // 2
    print(f"{'dB':24}{'one frame':>10}", *(f"{quality:>9}" for quality in arguments.quality))
    for clip in arguments.clips:
        paths = find_photos(clip)[:: arguments.every][: arguments.frames]
        if len(paths) < arguments.frames:
            parser.error(f"{clip}: has too few frames for {arguments.frames} shots")
        for name, noise in NOISES.items():
            frames, truth = reshot(paths, middle, *noise)
            alone = score([frames[middle]], truth, "standard", 0)
            scores = (score(frames, truth, quality, middle) for quality in arguments.quality)
            print(f"{clip.name:16}{name:8}{alone:10.2f}", *(f"{value:9.2f}" for value in scores), flush=True)


if __name__ == "__main__":
    main()
