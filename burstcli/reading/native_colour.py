"""The colours of a maker's RAW, from LibRaw, or guessed where the camera is newer than it."""

import io
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from burstcli.frame import Camera, Frame
from burstcli.reading import colour, libraw, previews
from burstcli.reading.shown_balance import shown_gains


def with_colours(camera: Camera, raw: Any) -> Camera:
    own = raw.color_matrix[:, :3]
    known = own if colour.is_invertible(own) else colour.camera_to_srgb(raw.rgb_xyz_matrix[:3])
    to_srgb = colour.TYPICAL_TO_SRGB if known is None else known
    as_shot, daylight = raw.camera_whitebalance, raw.daylight_whitebalance
    if known is None:  # LibRaw derives its daylight from the matrix
        daylight = colour.TYPICAL_DAYLIGHT
    daylight = colour.first_white_balance([daylight, as_shot])
    return replace(
        camera,
        white_balance=colour.first_white_balance([as_shot, daylight]),
        camera_to_srgb=to_srgb,
        dng_tags=camera.dng_tags | colour.daylight_matrix_tags(to_srgb, daylight),
        typical_matrix=known is None,
    )


def as_shown(frame: Frame, path: Path, raw: Any) -> Frame:
    """With the white balance of its preview, if it has one that tells."""
    preview = libraw.thumbnail(raw)
    with suppress(OSError, SyntaxError):  # A broken preview is no reason to refuse the picture.
        if isinstance(preview, bytes):
            preview = previews.small_jpeg(path, io.BytesIO(preview), "RGB")
    if not isinstance(preview, np.ndarray) or (shown := shown_gains(frame, preview)) is None:
        return frame
    gains = colour.first_white_balance([shown, frame.camera.white_balance])
    return replace(frame, camera=replace(frame.camera, white_balance=gains))
