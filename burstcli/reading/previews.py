"""Small grey pictures, for telling scenes apart."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from burstcli.frame import BAYER_LAYOUTS, Frame
from burstcli.reading.header import check_megapixels
from burstcli.reading.jpeg_file import open_jpeg

PREVIEW_PX = 192
DISPLAY_GAMMA = 2.2


def shrink(plane: np.ndarray, size: tuple[int, int] | None = None) -> np.ndarray:
    """Block means of an (H, W) plane, in the proportions of `size`, which is its own by default."""
    height, width = size or plane.shape
    scale = min(1, PREVIEW_PX / max(height, width))
    picture = Image.fromarray(np.nan_to_num(plane.astype(np.float32), copy=False, posinf=0, neginf=0))
    return np.array(picture.resize((max(1, round(width * scale)), max(1, round(height * scale))), Image.Resampling.BOX))


def from_samples(pixels: np.ndarray, black_dn: float, white_dn: float, period: int) -> np.ndarray:
    """From linear samples, (H, W) or (H, W, C), whose filter repeats after `period` pixels.

    Only some hundred bands of rows are touched, so little of a memory-mapped file is read.
    """
    height, width = (side // period for side in pixels.shape[:2])
    bands = pixels[: height * period, : width * period].reshape(height, period, width * period, -1)
    rows = (
        bands[:: max(1, height // (2 * PREVIEW_PX))]
        .sum(1, dtype=np.float32)
        .reshape(-1, width, period * bands.shape[3])
    )
    cells = np.einsum("hwc->hw", rows) / (period * rows.shape[2])
    return (shrink(cells, (height, width)) - np.float32(black_dn)) / np.float32(white_dn - black_dn)


def from_frame(frame: Frame) -> np.ndarray:
    return from_samples(
        frame.pixels, float(frame.black_dn.mean()), frame.white_dn, 2 if frame.layout in BAYER_LAYOUTS else 1
    )


def from_display(pixels: np.ndarray) -> np.ndarray:
    """From 8-bit pixels made for a screen, grey or RGB."""
    return (shrink(pixels if pixels.ndim == 2 else pixels[..., 1]) / 255) ** DISPLAY_GAMMA


def small_jpeg(path: Path, file: IO[bytes], mode: str) -> np.ndarray:
    """8-bit pixels in Pillow's `mode`. `file` may be embedded in `path`, and then states a size of its own."""
    with open_jpeg(file) as picture:
        check_megapixels(path, (picture.height, picture.width))
        picture.draft(mode, (PREVIEW_PX, PREVIEW_PX))
        return np.asarray(picture.convert(mode))


def from_jpeg(path: Path, file: IO[bytes]) -> np.ndarray:
    return from_display(small_jpeg(path, file, "L"))
