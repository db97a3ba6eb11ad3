"""Divides a frame's pixels by its fitted bands."""

import cv2
import numpy as np

from burstcli.burst import CLIP_MARGIN, PLANE_COLOURS
from burstcli.calibration.flicker.fitting import Bands
from burstcli.calibration.flicker.views import View
from burstcli.registration.coarse import enlarging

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
                by_band = expected * gain > BAND_CLIPS * white
                np.copyto(even, np.where(by_band, expected.clip(even), light), where=clipped)
            even = even.clip(-np.inf, white) + black_row
            cells[rows] = np.rint(even).clip(0, 2**16 - 1) if cells.dtype == np.uint16 else even
