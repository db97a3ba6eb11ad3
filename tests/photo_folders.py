"""Small folders of made-up photographs, to simulate from and train on."""

import cv2
import numpy as np
import torch

from burstcli.training import TrainingOptions


def photo(side, seed=0, grain=12):
    """(side, side, 3) uint8: smooth random colours."""
    coarse = np.random.default_rng(seed).uniform(40, 215, (side // grain + 2, side // grain + 2, 3))
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def photo_batch(count, side, grain=12):
    return (
        torch.from_numpy(np.stack([photo(side, seed, grain) for seed in range(count)])).permute(0, 3, 1, 2).contiguous()
    )


def write_photos(folder, count=4, side=128, grain=24):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        cv2.imwrite(str(folder / f"{seed}.png"), photo(side, seed, grain))
    return folder


def tiny_run(folder, **options):
    sizes = {"batch": 2, "side": 8, "frames": 3}
    return TrainingOptions(task="sr", data=write_photos(folder / "photos"), output=folder / "run", **sizes, **options)
