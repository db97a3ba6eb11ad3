"""A simulated RAW burst to try things on."""

import os
from pathlib import Path

import cv2
import numpy as np
import tifffile
import torch

from burstcli.atomic import make_folder
from burstcli.errors import BipnetError
from burstcli.frame import Camera
from burstcli.simulation.colour import blend_cameras
from burstcli.simulation.shoot import BLACK_DN, WHITE_DN, Shoot, shoot_burst
from burstcli.simulation.town import draw_town
from burstcli.writing import write_mosaic_dng

MAKE, MODEL = "bipnet", "Simulated camera"
WHITE_BALANCE = (2.0, 1.0, 1.6)
TO_CAMERA = blend_cameras(torch.ones(1, 4))[0].numpy()
CAMERA = Camera(MAKE, MODEL, WHITE_BALANCE, np.linalg.inv(TO_CAMERA))
EXPOSURE_S, ISO = 1 / 30, 6400
SHOOT = Shoot(frames=8, shift_px=9, roll_deg=0.3, shot=3e-3, read=4e-5, light=0.4, blur_px=0.45, oversampling=2)


def is_example_frame(path: Path) -> bool:
    try:
        with tifffile.TiffFile(path) as file:
            tags = file.pages.first.tags
            return (tags.valueof("Make"), tags.valueof("Model")) == (MAKE, MODEL)
    except (OSError, ValueError, IndexError):
        return False


def write_example(folder: Path | str) -> list[Path]:
    """Writes eight handheld DNG frames of 1024 x 768. They replace an earlier example's, and no other file."""
    folder = Path(folder)
    paths = [folder / f"frame_{index + 1}.dng" for index in range(SHOOT.frames)]
    for path in paths:
        if os.path.lexists(path) and not is_example_frame(path):
            raise BipnetError(f"{path}: exists, and is not from an earlier example; choose another folder")
    make_folder(folder)

    burst = shoot_burst(cv2.transform(draw_town(), TO_CAMERA / np.array(WHITE_BALANCE)[:, None]), SHOOT)
    for path, frame in zip(paths, burst.as_frames(), strict=True):
        write_mosaic_dng(path, frame.pixels, SHOOT.layout, BLACK_DN, WHITE_DN, CAMERA, EXPOSURE_S, ISO)
    return paths
