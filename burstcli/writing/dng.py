"""DNG files: a merged picture in camera colours, or one simulated Bayer frame."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from burstcli.atomic import atomic_path
from burstcli.developing import Look, Picture, render
from burstcli.developing.grids import shrink
from burstcli.developing.orientation import inverse, stretch, upright, upright_size, upright_window
from burstcli.developing.picture import Gains
from burstcli.frame import Camera, DngTag, Layout
from burstcli.reading.colour import daylight_matrix_tags, model_tags, rational_tag
from burstcli.scene import Window
from burstcli.writing.exif import Exif, inherited_exif
from burstcli.writing.tiff import extra_tags, rows_per_strip, tiff_with_exif

_CFA_PATTERN = 33422  # TIFF/EP's code, which is not EXIF's
_OPCODE_LISTS = (Base.OpcodeList2, Base.OpcodeList3)
_PREVIEW_PX = 1024


def write_linear_dng(picture: Picture, path: Path, exif: Exif) -> None:
    """A preview, and under it the picture. Both are in sensor orientation, which lens opcodes refer to."""
    camera = picture.camera
    exif.main[Base.Orientation] = camera.orientation
    preview = _preview(picture)
    height, width = upright_size(picture.pixels.shape[:2], camera.orientation)
    rows = rows_per_strip(width)
    # Black must be 0: darktable ignores any other level in a linear DNG, and shows a magenta veil.
    levels: dict[int, DngTag] = {Base.BlackLevel: ("H", 3, (0,) * 3), Base.WhiteLevel: ("H", 3, (65535,) * 3)}
    if camera.pixel_aspect != 1:
        levels[Base.DefaultScale] = rational_tag(np.array(stretch(camera.pixel_aspect)), "2I")
    # Opcodes are relative to the whole frame, and would bend a crop wrongly.
    opcodes = {code: tag for code, tag in camera.dng_tags.items() if code in _OPCODE_LISTS and not picture.cropped}
    with tiff_with_exif(path, exif) as (writer, exif_tags):
        writer.write(
            preview,
            photometric="rgb",
            compression="jpeg",
            compressionargs={"level": 90},
            rowsperstrip=len(preview),
            subfiletype=1,
            subifds=1,
            metadata=None,
            software=False,
            extratags=extra_tags(exif_tags | _colour_tags(camera, picture.white_balance, picture.exposure_ev)),
        )
        writer.write(
            _sensor_strips(picture, rows),
            shape=(height, width, 3),
            dtype=np.uint16,
            photometric="linear_raw",
            planarconfig="contig",
            rowsperstrip=rows,
            subfiletype=0,
            metadata=None,
            software=False,
            extratags=extra_tags({**levels, **opcodes}),
        )


def write_mosaic_dng(
    path: Path,
    mosaic: np.ndarray,
    layout: Layout,
    black_dn: float,
    white_dn: float,
    camera: Camera,
    exposure_s: float,
    iso: float | None = None,
) -> None:
    """Writes (H, W) Bayer counts as a camera would: without our Software tag, so that it is read as a frame."""
    exif = inherited_exif(camera, orientation=camera.orientation, srgb=False, keep_location=True)
    del exif.main[Base.Software]
    exif.directories[IFD.Exif][Base.ExposureTime] = IFDRational(Fraction(exposure_s).limit_denominator(1_000_000))
    if iso:
        exif.directories[IFD.Exif][Base.ISOSpeedRatings] = min(round(iso), 0xFFFF)
    tags = _colour_tags(camera, camera.white_balance, camera.baseline_ev) | {
        Base.CFARepeatPatternDim: ("H", 2, (2, 2)),
        _CFA_PATTERN: ("B", 4, tuple("RGB".index(colour) for colour in layout)),
        Base.BlackLevel: rational_tag(np.array([black_dn], float), "2I"),
        Base.WhiteLevel: ("H", 1, round(white_dn)),
    }
    with atomic_path(path) as temporary, tiff_with_exif(temporary, exif) as (writer, exif_tags):
        writer.write(
            mosaic.astype(np.uint16, copy=False),
            photometric="cfa",
            subfiletype=0,
            metadata=None,
            software=False,
            extratags=extra_tags(exif_tags | tags),
        )


def _sensor_strips(picture: Picture, rows: int) -> Iterator[bytes]:
    orientation = picture.camera.orientation
    height, width = upright_size(picture.pixels.shape[:2], orientation)
    for top in range(0, height, rows):
        window = upright_window(Window(0, top, width, min(rows, height - top)), (height, width), orientation)
        yield upright(picture.pixels[window.slices], inverse(orientation)).astype("<u2", copy=False).tobytes()


def _preview(picture: Picture) -> np.ndarray:
    camera = picture.camera
    small = shrink(picture.pixels, _PREVIEW_PX) / np.float32(65535)
    as_stored = replace(camera, shading=None, baseline_ev=picture.exposure_ev, orientation=1)
    return render(upright(small, inverse(camera.orientation)), as_stored, Look(white_balance=picture.white_balance))


def _colour_tags(camera: Camera, white_balance: Gains, baseline_ev: float) -> dict[int, DngTag]:
    """The source's own matrices and name where it has them, since editors find their profiles by those."""
    name = f"{camera.make} {camera.model.removeprefix(camera.make).strip()}".strip()
    return {
        **model_tags(name or "Unknown camera"),
        **daylight_matrix_tags(camera.camera_to_srgb, camera.white_balance),
        **{code: tag for code, tag in camera.dng_tags.items() if code not in _OPCODE_LISTS},
        Base.DNGVersion: ("B", 4, (1, 4, 0, 0)),
        Base.DNGBackwardVersion: ("B", 4, (1, 3, 0, 0)),
        Base.AsShotNeutral: rational_tag(1 / np.array(white_balance), "2I"),
        Base.BaselineExposure: rational_tag(np.array([baseline_ev])),
    }
