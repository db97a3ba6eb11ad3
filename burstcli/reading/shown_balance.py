"""The white balance that a RAW's embedded preview shows, for cameras whose notes LibRaw cannot read yet."""

import cv2
import numpy as np

from burstcli.frame import Frame
from burstcli.reading.previews import DISPLAY_GAMMA

CELLS = (48, 32)  # so coarse that a slightly different framing does not matter
USABLE = (0.01, 0.8)  # of white: above the noise, and under clipping and the tone curve's shoulder
GREYEST_SHARE = 0.1  # of the cells; a picture style changes saturation, and so leaves only greys alone


def _cells(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, CELLS, interpolation=cv2.INTER_AREA).reshape(CELLS[0] * CELLS[1], -1)


def _recorded(frame: Frame) -> np.ndarray:
    """(cells, 3) camera RGB with white at 1."""
    if frame.layout == "rgb":
        return (_cells(np.ascontiguousarray(frame.pixels[::4, ::4])) - frame.black_dn) / frame.white_dn
    sites = [divmod(frame.layout.index(colour), 2) for colour in "RGB"]
    planes = [_cells(frame.pixels[y::4, x::4].astype(np.float32)) - frame.black_dn[y, x] for y, x in sites]
    return np.hstack(planes) / frame.white_dn


def shown_gains(frame: Frame, preview: np.ndarray) -> np.ndarray | None:
    """Red, green and blue gains, from an 8-bit `preview`; None if it shows too little."""
    shown, recorded = _cells((preview / np.float32(255)) ** DISPLAY_GAMMA), _recorded(frame)
    usable = (shown.min(1) > USABLE[0]) & (shown.max(1) < USABLE[1]) & (recorded.min(1) > 0)
    if shown.shape != recorded.shape or usable.sum() * GREYEST_SHARE < 3:
        return None
    shown, recorded = shown[usable], recorded[usable]
    greyest = np.argsort(shown.max(1) / shown.min(1))[: int(len(shown) * GREYEST_SHARE)]
    gains = np.linalg.solve(frame.camera.camera_to_srgb, shown[greyest].T).T / recorded[greyest]
    return np.median(gains / gains[:, 1:2], 0)
