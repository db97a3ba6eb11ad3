"""Scores merging on bursts that are simulated from photographs: full-colour frames, and rooms with a window.

    python benchmarks/scenes.py kodak

Each figure is a mean over three bursts, whose scenes are collages of the folder's photographs.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from bursts import INNER, LIGHT, SEEDS, collage, developed_psnr, in_camera, merged, shoot_changing

from burstcli import Frame, read_frames
from burstcli.developing.tone import encode_srgb
from burstcli.simulation import Shoot, find_photos, shoot_burst

DAYLIGHT = Shoot(shot=2e-4, read=1e-6, light=LIGHT, oversampling=2)
JPEG = replace(DAYLIGHT, shot=1e-3, read=1e-5)
COLOUR_BURSTS = {
    "8 daylight frames": ("denoise", DAYLIGHT, False),
    "8 indoor frames": ("denoise", replace(DAYLIGHT, shot=4e-3, read=5e-5), False),
    "8 JPEGs": ("denoise", JPEG, True),
    "sr x2 of 14 daylight frames": ("sr", replace(DAYLIGHT, frames=14), False),
    "sr x2 of 8 JPEGs": ("sr", JPEG, True),
}
ROOMS = [((0,) * 8, 7), ((0, 3, 6), 6), ((3, 0, 6), 6), ((0, 3, 6, 9), 9), ((3, 0, 6, 9), 9)]  # stops, and contrast
WINDOW, STRIDE_PX = np.s_[60:460, 60:400], 28  # in the scene's pixels, which are half the sensor's


def as_jpeg(linear: np.ndarray, name: str) -> Frame:
    coded = encode_srgb(linear.clip(0, 1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.jpg")
        cv2.imwrite(str(path), np.rint(255 * coded[..., ::-1]).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 92])
        return next(read_frames(path))


def colour_score(scene: np.ndarray, task: str, how: Shoot, jpeg: bool, quality: str) -> float:
    burst = shoot_burst(scene, replace(how, layout="rgb"))
    frames = [as_jpeg(frame, str(index)) for index, frame in enumerate(burst.mosaics)] if jpeg else burst.as_frames()
    truth = scene * LIGHT if task == "sr" else burst.truth
    return developed_psnr(merged(task, frames, quality)[INNER], in_camera(truth[INNER]))


def room_scores(scene: np.ndarray, how: Shoot, contrast: int, quality: str) -> list[float]:
    """In the window, on the wall within 12 pixels of it, and on a subject that turns as it passes the wall."""
    light = np.full(scene.shape[:2], 2.0**-contrast, np.float32)
    light[WINDOW] = 1
    y, x = np.indices(light.shape)
    shapes = [np.hypot((x - 560 - STRIDE_PX * index) / 80, (y - 500) / 180) < 1 for index in range(how.frames)]
    scenes = [np.where(shape[..., None], np.rot90(scene, 1 + index), scene) for index, shape in enumerate(shapes)]
    frames, first = shoot_changing([in_camera(each * light[..., None]) for each in scenes], how)
    picture, truth = merged("denoise", frames, quality) / first.gains[0], first.truth

    window = (light[::2, ::2] == 1).astype(np.uint8)
    rim, near = (cv2.dilate(window, np.ones((side, side), np.uint8)) for side in (5, 25))
    zones = (window > 0, 1), (near > rim, 2**contrast), (shapes[0][::2, ::2], 2**contrast)
    return [developed_psnr(picture[zone][None] * lift, truth[zone][None] * lift) for zone, lift in zones]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--quality", nargs="+", default=["fast", "standard"])
    arguments = parser.parse_args()
    scenes = [collage(find_photos(arguments.photos), seed) for seed in SEEDS]
    for quality in arguments.quality:
        print(f"{quality}, in dB")
        for name, (task, how, jpeg) in COLOUR_BURSTS.items():
            scores = [colour_score(scenes[seed], task, replace(how, seed=seed), jpeg, quality) for seed in SEEDS]
            print(f"  {name:32}{np.mean(scores):8.2f}", flush=True)
        print(f"  {'stops, the reference first':32}{'window':>8}{'beside':>8}{'subject':>8}")
        for stops, contrast in ROOMS:
            how = replace(DAYLIGHT, frames=len(stops), stops=stops)
            scores = [room_scores(scenes[seed], replace(how, seed=seed), contrast, quality) for seed in SEEDS]
            print(f"  {stops!s:32}" + "".join(f"{score:8.2f}" for score in np.mean(scores, 0)), flush=True)


if __name__ == "__main__":
    main()
