"""Takes out the bands that flickering lamps leave under a rolling shutter.

A frame shows the scene times 1 + share * wave. The wave runs down the sensor's rows, with one frequency and another
phase in every frame. The share is how much of the light flickers at each place of the scene: none, in a window.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS
from burstcli.calibration.flicker.finding import LEAST_FRAMES, find_frequency
from burstcli.calibration.flicker.fitting import Bands, fit_bands
from burstcli.calibration.flicker.views import View, overlay
from burstcli.calibration.screening import stated_gain
from burstcli.calibration.survey import Survey
from burstcli.parallel import frame_workers, threaded_map
from burstcli.registration.coarse import enlarging
from burstcli.registration.sampling import CLIP_MARGIN

WITNESSES = (0, 1, 3, 6, 8, 12, 15, 17)  # the frames that are searched, spaced so that no frame rate hides the bands
DARKEST_BAND = 0.2  # of the mean light; deeper ones hold too little to be lifted
BAND_CLIPS = 0.8  # of white: where the scene in a bright band would reach this, the band explains a clipped value
STRIP_ROWS = 16


def even_out(view: View, bands: Bands, index: int, clip_level: float) -> None:
    """In place, on the frame of `view`, which was fitted as number `index`."""
    frame, factor = view.survey.frame, view.survey.factor
    planes, white = frame.planes, clip_level * frame.range_dn
    height, width = planes.shape[1:3]
    to_scene = np.linalg.inv(enlarging(factor) @ view.motion)[:2]
    basis = view.sinusoids((np.arange(2 * height) + 0.5) / (2 * factor) - 0.5, bands.frequencies)
    waves = (basis @ (bands.amplitudes[index] / bands.gains[index]).astype(np.float32)).reshape(height, 2, 3)
    scene = bands.scene * bands.gains[index] * frame.range_dn

    def over_strip(thumbnail: np.ndarray, top: int) -> np.ndarray:
        matrix, size = to_scene @ [[1, 0, 0], [0, 1, top], [0, 0, 1]], (width, min(STRIP_ROWS, height - top))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(thumbnail, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    for cells, colours, black in zip(planes, PLANE_COLOURS[frame.kind], frame.black_dn, strict=True):
        share, usual = (np.ascontiguousarray(each[..., colours]) for each in (bands.share, scene))
        wave, black_row = waves[:, [0, 0, 1, 1], colours], np.tile(black, (width, 1))
        for top in range(0, height, STRIP_ROWS):
            rows = np.s_[top : top + STRIP_ROWS]
            gain = (1 + over_strip(share, top) * wave[rows, None].repeat(width, 1)).clip(DARKEST_BAND, np.inf)
            light = cells[rows] - black_row
            even, clipped = light / gain, light >= CLIP_MARGIN * white
            if clipped.any():  # by a bright band, and then the other frames know better; or by a lamp, which stays so
                expected = over_strip(usual, top)
                np.copyto(
                    even, np.where(expected * gain > BAND_CLIPS * white, expected.clip(even), light), where=clipped
                )
            even = even.clip(-np.inf, white) + black_row
            cells[rows] = np.rint(even).clip(0, 2**16 - 1) if cells.dtype == np.uint16 else even


def remove_bands(surveys: Sequence[Survey], clip_level: float) -> bool:
    """From frames of one exposure."""
    spacing, anchor = min(1, (len(surveys) - 1) / WITNESSES[-1]), surveys[len(surveys) // 2]
    start = max(0, len(surveys) - 1 - WITNESSES[-1]) // 2
    witnesses = dict.fromkeys(surveys[start + round(place * spacing)] for place in WITNESSES)
    frequency = find_frequency(overlay(list(witnesses), anchor))
    views = overlay(surveys, anchor) if frequency else []
    if frequency is None or len(views) < LEAST_FRAMES:
        return False
    bands = fit_bands(views, frequency)
    list(threaded_map(lambda n: even_out(views[n], bands, n, clip_level), range(len(views)), frame_workers()))
    return True


def remove_flicker(surveys: Sequence[Survey], clip_level: float) -> bool:
    """In place, from the surveyed frames. Returns whether there was any.

    How deep the bands are depends on the exposure, so each of a bracket's is taken alone.
    """
    by_stop: dict[int, list[Survey]] = defaultdict(list)
    for survey in surveys:
        by_stop[round(math.log2(stated_gain(survey.frame, surveys[len(surveys) // 2].frame)))].append(survey)
    return sum(remove_bands(group, clip_level) for group in by_stop.values() if len(group) >= LEAST_FRAMES) > 0
