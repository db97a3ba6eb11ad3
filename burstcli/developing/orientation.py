"""Between the sensor's orientation and the upright picture's. Sizes are (height, width); orientations are EXIF's."""

import cv2
import numpy as np

from burstcli.errors import BipnetError
from burstcli.scene import Window

# To turn a frame upright: whether to transpose it, then to mirror it left to right, then top to bottom.
_STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def inverse(orientation: int) -> int:
    """The orientation that turns an upright picture back."""
    return {6: 8, 8: 6}.get(orientation, orientation)


def upright(array: np.ndarray, orientation: int) -> np.ndarray:
    """Turns (H, W) or (H, W, 3) pixels upright. OpenCV copies them several times faster than NumPy."""
    transpose, across, down = _STEPS[orientation]
    if transpose:
        array = cv2.transpose(array)
    if across or down:
        array = cv2.flip(array, -1 if across and down else int(across))
    return array


def upright_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (size[1], size[0]) if _STEPS[orientation][0] else size


def stretch(pixel_aspect: float) -> tuple[float, float]:
    """The factors along the sensor's x and y that make its pixels square, and lose none."""
    return max(pixel_aspect, 1), max(1 / pixel_aspect, 1)


def with_square_pixels(picture: np.ndarray, pixel_aspect: float, orientation: int) -> np.ndarray:
    """`picture` is upright."""
    if pixel_aspect == 1:
        return picture
    across, down = stretch(pixel_aspect)[:: -1 if _STEPS[orientation][0] else 1]
    return cv2.resize(picture, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)


def upright_window(window: Window, size: tuple[int, int], orientation: int) -> Window:
    """Where a window of a frame of `size` lies once the frame is upright."""
    transpose, across, down = _STEPS[orientation]
    left, top, width, height = (window.top, window.left, window.height, window.width) if transpose else window
    full_height, full_width = upright_size(size, orientation)
    return Window(
        full_width - left - width if across else left, full_height - top - height if down else top, width, height
    )


def sensor_window(crop: Window, frame_size: tuple[int, int], orientation: int) -> Window:
    """The part of the sensor that shows `crop`, which is given in pixels of the upright frame."""
    height, width = upright_size(frame_size, orientation)
    left, top = crop.left, crop.top
    if not (0 <= left < left + crop.width <= width and 0 <= top < top + crop.height <= height):
        raise BipnetError(f"--crop {','.join(map(str, crop))} is not an area inside the {width} x {height} picture")
    return upright_window(crop, (height, width), inverse(orientation))
