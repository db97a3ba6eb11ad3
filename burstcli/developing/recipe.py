"""Everything decided once for the whole frame, and its application to any strip of pixels."""

import math

import cv2
import numpy as np

from burstcli.developing.grids import Place, centres, sample
from burstcli.developing.highlights import NEARLY_CLIPPED, repair_highlights
from burstcli.developing.lift import LUMA, Lift, plan_lift
from burstcli.developing.local_tone import LocalTone
from burstcli.developing.picture import Look
from burstcli.developing.tone import DISPLAY_GREY, RAW_GREY, ToneCurve
from burstcli.developing.white_balance import choose_gains
from burstcli.scene import Patch, Scene

_LEAST_BRACKET_EV = 0.5  # below this, the tone curve's shoulder is enough
_LEAST_LOSSY_COLOUR = 5e-4  # a JPEG's first level or two hold only a cast
_MOST_BURNT = 0.15  # of the picture
_MOST_OPENING = 1.5  # of a bracket's shadows, which are cleaner than a single exposure's
_LARGEST_VALUE = 1e4  # times the sensor's white; only a broken network gets there


class Recipe:
    """Plans from the preview alone and treats each pixel by itself, so neither patch borders nor a crop can show."""

    def __init__(self, scene: Scene, look: Look) -> None:
        self._scene, self._space = scene, look.space
        camera = scene.camera
        preview = finite(scene.preview)
        if camera.shading is not None:
            preview = preview * sample(camera.shading, Place(*map(centres, preview.shape[:2])))
        self.gains = choose_gains(look.white_balance, scene, preview)
        # Equal gains keep clipped areas neutral by themselves.
        self._repairs = camera.shading is not None or bool(np.ptp(self.gains) > 0)

        grey = DISPLAY_GREY if camera.rendered else RAW_GREY
        bracket_ev = scene.bracket_ev
        if bracket_ev and look.space == "srgb":
            bracket_ev = shown_bracket_ev(scene, preview @ (self.gains * LUMA), grey / 2**camera.baseline_ev)
        normal_ev = camera.baseline_ev + bracket_ev - scene.reference_ev
        lifts = look.lift and look.space != "linear"
        lift = (
            plan_lift(scene, preview, self.gains, grey / 2**normal_ev) if lifts else Lift(0.0, np.zeros(3, np.float32))
        )
        self._black = lift.black
        self.exposure_ev = look.ev + (scene.linear_ev if look.space == "linear" else normal_ev + lift.stops)

        if look.space == "camera":
            # Shading raises the corners above the sensor's white: make room, and let the editor's exposure undo that.
            white = scene.clip_level * (1.0 if camera.shading is None else float(camera.shading.max()))
            self.exposure_ev += math.log2(white)
            self._matrix = np.eye(3) / white
            return
        self._matrix = (np.eye(3) if scene.grey else camera.camera_to_srgb) * self.gains * 2**self.exposure_ev
        if look.space == "srgb":
            white = scene.clip_level * float(self.gains.min()) * 2**self.exposure_ev
            self._local = None
            if lift.stops > 0 or bracket_ev >= _LEAST_BRACKET_EV:
                lifted = cv2.transform(preview - lift.black, self._matrix)
                self._local = LocalTone(
                    lifted,
                    grey * 2**look.ev,
                    white,
                    lift_ev=lift.stops,
                    bracket_ev=bracket_ev,
                    opening=max(min(lift.stops / 3, 1), min(bracket_ev, _MOST_OPENING)) if lifts else 0.0,
                    rendered=camera.rendered,
                    least_coloured=_LEAST_LOSSY_COLOUR * 2**lift.stops if camera.lossy else 0.0,
                )
                white = self._local.white
            # Less exposure moves the sensor's white down the curve, and not the curve's end with it.
            self._curve = ToneCurve(white / 2 ** min(look.ev, 0), rendered=camera.rendered)

    def __call__(self, strip: Patch) -> np.ndarray:
        """(h, w, 3) float32 in the look's space, with white at 1. The strip is left unchanged."""
        place = Place.of(strip, self._scene)
        pixels = cv2.transform(self._correct(finite(strip.pixels), place), self._matrix)
        if self._space != "srgb":
            return pixels
        planes = cv2.split(pixels)
        if self._local:
            self._local(planes, place)
        return self._curve(planes)

    def _correct(self, pixels: np.ndarray, place: Place) -> np.ndarray:
        """Black level, highlights and lens shading, in camera colours."""
        grid, clip_level = self._scene.camera.shading, self._scene.clip_level
        shading = None if grid is None else sample(grid, place)
        if self._black.any():
            pixels = pixels - np.tile(self._black, (pixels.shape[1], 1))  # a whole row, so that NumPy's loops are long
        if self._repairs and pixels.max() > NEARLY_CLIPPED * clip_level:
            gains = self.gains if shading is None else cv2.transform(shading, np.diag(self.gains))
            pixels = repair_highlights(pixels, gains, clip_level)
        return pixels if shading is None else np.multiply(pixels, shading, out=shading)


def shown_bracket_ev(scene: Scene, light: np.ndarray, grey: float) -> float:
    """A bracket's median exposure, or less if that burns much and puts even the darkest quarter over middle grey.

    `light` and `grey` are in the preview's units.
    """
    shadows, highlights = np.quantile(light, (0.25, 1 - _MOST_BURNT)).clip(1e-9)
    most = max(grey / shadows, 1 / highlights)
    return float(np.clip(math.log2(most) + scene.reference_ev, 0, scene.bracket_ev))


def finite(pixels: np.ndarray) -> np.ndarray:
    """Contiguous float32 without NaN or huge values; the same array if it is that already."""
    pixels = np.ascontiguousarray(pixels, np.float32)
    if pixels.min() >= -_LARGEST_VALUE and pixels.max() <= _LARGEST_VALUE:
        return pixels
    return np.nan_to_num(pixels).clip(-_LARGEST_VALUE, _LARGEST_VALUE)
