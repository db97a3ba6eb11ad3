"""The gains that make grey neutral."""

import cv2
import numpy as np

from burstcli.developing.grids import shrink
from burstcli.developing.highlights import NEARLY_CLIPPED
from burstcli.developing.picture import WhiteBalance
from burstcli.scene import Scene

_SIDE_PX = 96  # coarse enough to average the noise away
# A cast is the logarithms of red and blue over green, along two axes: warmth, on which most lamps lie, and tint.
_AXES = np.array([[0.55, -0.835], [0.835, 0.55]])
_STEP = 0.02
_CASTS = np.arange(-80, 81) * _STEP  # candlelight to shade needs less
_GREY_TOLERANCE = 0.08
_USUAL_WARMTH, _USUAL_TINT = 0.4, 0.12  # by which a camera's balance is off
_UNBALANCED = 0.15  # RAW gains that differ by less were never set, and say nothing of the light
_EVIDENCE = 3  # how many independent looks at the light a picture is worth


def choose_gains(choice: WhiteBalance, scene: Scene, preview: np.ndarray) -> np.ndarray:
    """(3,) float32 with green at 1. `preview` is the scene's, with lens shading applied."""
    if scene.grey:
        gains = np.ones(3)
    elif choice == "auto":
        gains = _estimate_gains(scene, preview)
    else:
        gains = np.array(scene.camera.white_balance if choice == "camera" else choice)
    return (gains / gains[1]).astype(np.float32)


def _falling(casts: np.ndarray, width: float) -> np.ndarray:
    """Like a Gaussian, but with tails long enough for evidence to outweigh."""
    return 1 / (1 + np.square(casts / width)) ** 2


def _estimate_gains(scene: Scene, preview: np.ndarray) -> np.ndarray:
    """A light is the likelier, the more of the scene it makes grey, and the more like a lamp or the sky it is."""
    as_shot = np.array(scene.camera.white_balance)
    clipped = np.asarray(scene.preview.max(axis=2) > NEARLY_CLIPPED * scene.clip_level, np.float32)
    cells = shrink(preview, _SIDE_PX)[shrink(clipped, _SIDE_PX) < 0.01]
    cells = cells[cells.min(axis=1, initial=np.inf) > 0] * as_shot
    if not len(cells):
        return as_shot
    casts = np.log(cells[:, ::2] / cells[:, 1:2]) @ _AXES.T
    # Bright areas are the likeliest to be white, and the least noisy; the cap keeps lamps from outvoting them.
    votes = np.minimum(cells[:, 1] / np.percentile(cells[:, 1], 90), 1) ** 2
    edges = np.append(_CASTS, _CASTS[-1] + _STEP) - _STEP / 2
    # The root lets many different colours count for more than one large wall.
    seen = np.sqrt(np.histogramdd(casts, (edges, edges), weights=votes)[0])
    lights = np.array(np.meshgrid(_CASTS, _CASTS, indexing="ij"))
    nearness = _falling(np.hypot(*lights), _GREY_TOLERANCE)
    greys = cv2.filter2D(seen, -1, nearness, borderType=cv2.BORDER_CONSTANT).clip(min=1e-9)
    balanced = scene.camera.rendered or np.ptp(np.log(as_shot)) > _UNBALANCED
    warmth, tint = (_USUAL_WARMTH, _USUAL_TINT) if balanced else (_CASTS[-1],) * 2
    belief = greys**_EVIDENCE * _falling(lights[0], warmth) * _falling(lights[1], tint) ** 2
    red, blue = np.exp((lights * belief).sum((1, 2)) / belief.sum() @ _AXES)
    return as_shot / (red, 1, blue)
