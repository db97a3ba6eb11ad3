"""Scores merging under one hardship at a time: motion in the scene, shake, flicker and colour fringes.

    python benchmarks/hardships.py kodak

Each figure is a mean over three indoor bursts of 8 Bayer frames, whose scenes are collages of the folder's photographs.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from bursts import INNER, LIGHT, SEEDS, collage, developed_psnr, fringed, in_camera, merged, shaken, shoot_changing

from burstcli.simulation import Shoot, find_photos, shoot_burst

INDOOR = Shoot(shift_px=8, shot=4e-3, read=5e-5, light=LIGHT)
OVALS = [((260, 300), (150, 200)), ((580, 220), (45, 60)), ((540, 540), (120, 90))]  # centres and radii, x first
BANDS = 6.3  # of flicker, down a frame


@dataclass(frozen=True)
class Hardship:
    bend_px: float = 0  # sigma along each axis
    bend_smoothing_px: float = 1
    subjects: bool = False  # adds `OVALS`, and scores them alone, or the still background would hide their errors
    parallax: tuple[float, ...] = (1, 1, 1)  # each subject's shift over the background's
    strides_px: tuple[float, ...] = (0, 0, 0)  # each subject's, from frame to frame
    smear_px: float = 0
    flicker: float = 0  # the bands' amplitude, as a share of the light
    fringes_px: float = 0


HARDSHIPS = {
    "Still": Hardship(),
    "Leaves": Hardship(bend_px=2, bend_smoothing_px=20),
    "Shimmering air": Hardship(bend_px=0.5, bend_smoothing_px=10),
    "Shaken frames": Hardship(smear_px=2),
    "Flicker": Hardship(flicker=0.25),
    "Fringes of 1 pixel": Hardship(fringes_px=1),
    "Fringes of 3 pixels": Hardship(fringes_px=3),
    "Still subjects": Hardship(subjects=True),
    "Near subjects": Hardship(subjects=True, parallax=(5, 2, 3.5)),
    "Moving subjects": Hardship(subjects=True, strides_px=(10, 30, 20)),
}


def displaced(image: np.ndarray, by_px: np.ndarray) -> np.ndarray:
    """`by_px` is x, y: one pair, or one for each pixel. Lanczos, so that moving adds next to no blur."""
    places = (np.dstack(np.indices(image.shape[:2])[::-1]) - by_px).astype(np.float32)
    return cv2.remap(image, places, None, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)


def bent(scene: np.ndarray, hardship: Hardship, rng: np.random.Generator) -> np.ndarray:
    bends = cv2.GaussianBlur(rng.normal(size=(*scene.shape[:2], 2)), (0, 0), hardship.bend_smoothing_px)
    return displaced(scene, bends * hardship.bend_px / bends.std())


def with_subjects(scene: np.ndarray, offsets_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scene behind ovals that are cut from a turned copy of it, and where they hide it."""
    texture, hidden, (y, x) = np.rot90(scene), np.zeros(scene.shape[:2], bool), np.indices(scene.shape[:2])
    for (centre, (half_width, half_height)), offset in zip(OVALS, offsets_px, strict=True):
        centre_x, centre_y = centre + offset
        inside = np.hypot((x - centre_x) / half_width, (y - centre_y) / half_height) < 1
        scene, hidden = np.where(inside[..., None], displaced(texture, offset), scene), hidden | inside
    return scene, hidden


def scores(scene: np.ndarray, hardship: Hardship, seed: int) -> list[float]:
    """Of one frame at `standard`, and of the burst at `fast` and at `standard`."""
    how, rng = shaken(replace(INDOOR, seed=seed), hardship.smear_px), np.random.default_rng(seed)
    views, scored = [scene] * how.frames, np.ones(scene.shape[:2], bool)
    if hardship.bend_px:
        views[1:] = [bent(view, hardship, rng) for view in views[1:]]
    if hardship.subjects:
        middle = np.divide(scene.shape[1::-1], 2)
        camera_shifts = shoot_burst(scene, how).motions @ (*middle, 1) - middle
        headings = rng.uniform(0, 2 * np.pi, len(OVALS))
        strides = (hardship.strides_px * np.array([np.cos(headings), np.sin(headings)])).T
        for index, shift in enumerate(camera_shifts):
            views[index], hidden = with_subjects(scene, np.outer(hardship.parallax, shift) - shift + index * strides)
            scored = scored if index else hidden
    truth = shoot_burst(views[0], how).truth  # before flicker and fringes, which merging should remove
    rows = np.linspace(0, 2 * np.pi * BANDS, len(scene))[:, None, None]
    views = [view * (1 + hardship.flicker * np.sin(rows + rng.uniform(0, 2 * np.pi))) for view in views]
    frames, _ = shoot_changing([fringed(view, hardship.fringes_px) for view in views], how)
    runs = (frames[:1], "standard"), (frames, "fast"), (frames, "standard")
    pictures = (merged("denoise", chosen, quality) for chosen, quality in runs)
    return [developed_psnr(*(each[INNER][scored[INNER]][None] for each in (picture, truth))) for picture in pictures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path)
    photos = find_photos(parser.parse_args().photos)
    scenes = [in_camera(collage(photos, seed)) for seed in SEEDS]
    print(f"{'dB':24}{'one frame':>10}{'fast':>10}{'standard':>10}")
    for name, hardship in HARDSHIPS.items():
        means = np.mean([scores(scenes[seed], hardship, seed) for seed in SEEDS], 0)
        print(f"{name:24}" + "".join(f"{mean:10.2f}" for mean in means), flush=True)


if __name__ == "__main__":
    main()
