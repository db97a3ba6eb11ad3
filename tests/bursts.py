"""Small simulated bursts with a known truth, and ways to merge and score them."""

from dataclasses import replace

import numpy as np
from dng_files import drawn_scene

from burstcli import Camera, Options, merge_frames
from burstcli.analysis import analyse
from burstcli.burst import pack
from burstcli.progress import silent
from burstcli.simulation.shoot import BLACK_DN, WHITE_DN, Shoot, shoot_burst
from burstcli.writing import write_mosaic_dng


def scene(seed=0, size=(96, 128)):
    grey = drawn_scene(seed, *size)
    tint = drawn_scene(seed + 1000, *size)
    return np.dstack([grey * (0.4 + tint), grey, grey * (0.9 - tint)]).astype(np.float32)


def shoot(scene_seed=0, size=(96, 128), **how):
    return shoot_burst(scene(scene_seed, size), Shoot(**how))


def with_pixels(frame, pixels, **changes):
    return replace(frame, pixels=np.clip(pixels, 0, WHITE_DN).round().astype(np.uint16), **changes)


def analysed(frames, **options):
    return analyse([pack(frame) for frame in frames], Options(**options), None, silent)


def linear(frames, task="denoise", **options):
    """Camera RGB, since simulated frames have a neutral camera."""
    return merge_frames(task, frames, Options(**{"reference": 0, "linear": True, "bits": 32} | options)).pixels


def psnr(picture, truth, border=6):
    inner = np.s_[border:-border, border:-border] if border else np.s_[:]
    return -10 * np.log10(np.mean((picture[inner] - truth[inner]) ** 2) + 1e-20)


def write_burst(folder, frames, first=1, camera=None):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"IMG_{first + index}.dng" for index in range(len(frames))]
    camera = camera or Camera("Test", "Bench")
    for path, frame in zip(paths, frames, strict=True):
        write_mosaic_dng(path, frame.pixels, frame.layout, BLACK_DN, WHITE_DN, camera, frame.exposure / 100)
    return paths
