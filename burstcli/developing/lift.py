"""How much to brighten a dark scene, and which black-level error that would bring out."""

from typing import NamedTuple

import numpy as np

from burstcli.developing.grids import ramp, shrink
from burstcli.scene import Scene

# Near luminance, and near the least noisy mix for a Bayer sensor, so that it does not follow colour noise.
LUMA = np.array([0.21, 0.63, 0.16], np.float32)
_SIDE_PX = 64  # coarse enough to average the noise away
_MAX_STOPS = 11.0
_MAX_LOSSY_STOPS = 6.0  # a JPEG's darkest few levels hold little but blocks and a colour cast
_HALF_LEVEL = 1.5e-4  # of 8-bit sRGB, at black
_CLIPPING_BIAS = 40  # times a cell's noise: the level that noise cut off at black leaves by itself
_SKY_SHARE = 0.25  # of middle grey; a brighter sky would drown its stars
_BACKLIT_SHARE, _MAX_BACKLIT_STOPS = 0.35, 4.0  # of middle grey; more would bleach the window
_FOG_SHARE = 0.5  # the networks take some of it out, and a black that is cut hard turns to speckle
_MAX_BLACK_ERROR = 5e-4  # half a count of a 10-bit sensor


class Lift(NamedTuple):
    stops: float
    black: np.ndarray  # (3,) to subtract from the camera's channels first


def plan_lift(scene: Scene, preview: np.ndarray, gains: np.ndarray, grey: float) -> Lift:
    """Brings the scene's typical brightness to middle grey, and never darkens.

    Args:
        preview: (h, w, 3) the scene's, with lens shading undone.
        gains: (3,) white balance.
        grey: The level, in the preview's units, that is shown as middle grey without a lift.
    """
    # Alternate rows see the same scene with independent noise.
    rows = len(preview) // 2
    halves = (preview[0 : 2 * rows : 2], preview[1 : 2 * rows : 2]) if rows else (preview, preview)
    first, second = (shrink(half, _SIDE_PX).reshape(-1, 3) for half in halves)
    weights = gains * LUMA
    # The darkest cells are chosen in one half and measured in the other, or the choice would favour negative noise.
    chosen = first @ weights
    darkest = second[chosen <= np.percentile(chosen, 3)].mean(axis=0)
    black = _black_error(darkest, float(np.percentile(chosen, 90)), gains)
    light = ((first + second) / 2 - black) @ weights
    dim, bright, brightest = np.percentile(light, (10, 90, 99.5))
    noise = np.median(np.abs((first - second) @ weights)) + 1e-9
    # The cap keeps lamps out of the average, and the floor a black sky.
    level = max(bright, brightest / 64, 1e-9)
    key = np.exp(np.log(light.clip(level / 12, level)).mean())
    # Where nothing else shows through the noise, the lights are the subject: a moon, or a stage.
    faintest = noise + _HALF_LEVEL * scene.camera.lossy
    structure = (bright - min(dim, _CLIPPING_BIAS * faintest)) / faintest
    subject = max(np.median(light[light >= light.max() - 0.75 * abs(light.max())]), key)
    wanted = np.log2(grey / subject) + np.log2(subject / key) * ramp(structure, 3, 6)
    wanted = np.maximum(wanted, _backlit_stops(light, grey, faintest))
    # A scene within a stop of well lit is left nearly alone, and so is one that holds nothing but noise.
    most = _MAX_LOSSY_STOPS if scene.camera.lossy else _MAX_STOPS
    if scene.starry_sky is not None:
        most = np.clip(np.log2(_SKY_SHARE * grey / max((scene.starry_sky - black) @ weights, 1e-9)), 0, most)
    stops = min(wanted, most) * float(ramp(wanted, 0, 2) * ramp(brightest / noise, 4, 8))
    offset = _FOG_SHARE * darkest.clip(0, scene.fog_level) if scene.fog_level else np.full(3, black, np.float32)
    return Lift(float(stops), offset * float(ramp(wanted, 1, 3)))


def _backlit_stops(light: np.ndarray, grey: float, faintest: float) -> float:
    """For a room with a window, or land under a sunset: much is dark but shows something, and the rest is bright."""
    dim, usual, bright = np.percentile(light, (10, 45, 93))
    shown = ramp((usual - dim) / faintest, 2, 4) * ramp(bright / grey, 1.5, 3)
    return float(shown * np.clip(np.log2(_BACKLIT_SHARE * grey / max(usual, 1e-9)), 0, _MAX_BACKLIT_STOPS))


def _black_error(darkest: np.ndarray, bright: float, gains: np.ndarray) -> float:
    """An offset common to the channels, which white balance would turn into a magenta or green cast."""
    lowest = float(darkest.min())
    if lowest <= 0:
        return max(lowest, -_MAX_BLACK_ERROR)
    # A positive offset shows only by its colour, and only where the scene itself is far darker than elsewhere.
    (offset, _), *_ = np.linalg.lstsq(np.stack([np.ones(3), 1 / gains], axis=1), darkest, rcond=0.02)
    purity = float(ramp(lowest / darkest.max(), 0.75, 0.9))  # 1 if the darkest cells hold the offset and no light
    plausible = min(lowest, (0.04 + 0.2 * purity) * bright, _MAX_BLACK_ERROR)
    return max(0.0, min(float(offset), plausible))
