"""Develops patches straight into the upright picture, so that no float copy of the whole ever exists."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import product

import cv2
import numpy as np

from burstcli.developing.grids import shrink
from burstcli.developing.orientation import upright, upright_size, upright_window, with_square_pixels
from burstcli.developing.picture import Look, Picture
from burstcli.developing.recipe import Recipe, finite
from burstcli.errors import BipnetError
from burstcli.frame import Camera
from burstcli.parallel import core_count, threaded_map
from burstcli.scene import Patch, Scene, Window

_STRIP_PX = 64_000  # its planes stay in the processor's cache
_MAX_STRIP_ROWS, _MAX_STRIP_COLUMNS = 256, 4096  # cv2.remap has 16-bit coordinates
_MAX_WORKERS = 4  # more would only wait for the interpreter lock
_TYPES = {8: np.uint8, 16: np.uint16, 32: np.float32}


class _Canvas:
    """One look's picture, filled strip by strip."""

    def __init__(self, scene: Scene, look: Look) -> None:
        if scene.finished and look.space != "srgb":
            raise BipnetError("these weights give a finished sRGB picture, so --linear and .dng are not possible")
        self._scene, self._look = scene, look
        self._recipe = None if scene.finished else Recipe(scene, look)
        self._size = scene.window.height * scene.scale, scene.window.width * scene.scale
        self._pixels = np.zeros((*upright_size(self._size, scene.camera.orientation), 3), _TYPES[look.bits])

    def paint(self, strip: Patch) -> None:
        orientation = self._scene.camera.orientation
        pixels = self._recipe(strip) if self._recipe else finite(strip.pixels).clip(0, 1)
        window = upright_window(Window(strip.left, strip.top, *pixels.shape[1::-1]), self._size, orientation)
        self._pixels[window.slices] = upright(_quantise(pixels, self._look), orientation)

    def picture(self) -> Picture:
        scene, recipe, space = self._scene, self._recipe, self._look.space
        camera, pixels = scene.camera, self._pixels
        if space != "camera":  # a DNG leaves that to the editor
            pixels = with_square_pixels(pixels, camera.pixel_aspect, camera.orientation)
        if recipe is None:
            return Picture(pixels, space, camera)
        cropped = (scene.window.height, scene.window.width) != tuple(scene.frame_size)
        return Picture(pixels, space, camera, tuple(recipe.gains.tolist()), recipe.exposure_ev, cropped)


def develop_each(patches: Iterable[Patch], scene: Scene, looks: Iterable[Look]) -> list[Picture]:
    """Reads `patches` once."""
    canvases = [_Canvas(scene, look) for look in looks]

    def paint(strip: Patch) -> None:
        for canvas in canvases:
            canvas.paint(strip)

    deque(threaded_map(paint, _strips(patches), min(core_count(), _MAX_WORKERS)), maxlen=0)
    return [canvas.picture() for canvas in canvases]


def develop(patches: Iterable[Patch], scene: Scene, look: Look) -> Picture:
    return develop_each(patches, scene, [look])[0]


def render(pixels: np.ndarray, camera: Camera, look: Look) -> np.ndarray:
    """Develops a whole frame of (H, W, 3) linear camera RGB, with black at 0 and white at 1. The result is upright."""
    height, width = pixels.shape[:2]
    pixels = finite(pixels)
    scene = Scene(camera, (height, width), Window(0, 0, width, height), scale=1, preview=shrink(pixels, 512))
    return develop([Patch(0, 0, pixels)], scene, look).pixels


def _strips(patches: Iterable[Patch]) -> Iterator[Patch]:
    for left, top, pixels in patches:
        height, width = pixels.shape[:2]
        columns = min(width, _MAX_STRIP_COLUMNS)
        rows = min(_STRIP_PX // columns, _MAX_STRIP_ROWS)
        for y, x in product(range(0, height, rows), range(0, width, columns)):
            yield Patch(left + x, top + y, pixels[y : y + rows, x : x + columns])


def _quantise(pixels: np.ndarray, look: Look) -> np.ndarray:
    if look.bits == 32:
        return pixels
    if look.space != "srgb":
        pixels.clip(0, 1, out=pixels)
    # OpenCV scales and rounds in one pass.
    if look.bits == 8:
        return cv2.convertScaleAbs(pixels, alpha=255)
    return cv2.addWeighted(pixels, 65535, pixels, 0, 0, dtype=cv2.CV_16U)
