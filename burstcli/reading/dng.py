"""DNG, through tifffile: it is faster than LibRaw, decodes JPEG XL, and keeps floats and fractional black levels."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from PIL.ExifTags import Base as Tag
from tifffile import COMPRESSION, PHOTOMETRIC

from burstcli.errors import BipnetError
from burstcli.frame import Camera, Frame, Layout, plausible_aspect
from burstcli.reading import dng_colour, dng_levels, libraw, mosaics, opcodes, previews, tiff
from burstcli.reading.dng_file import CFA, Code, DngFile
from burstcli.reading.header import Header, check_size
from burstcli.reading.metadata import Metadata

FILTER_COLOURS = "RGBCMYW"
LOSSY = (COMPRESSION.JPEG_LOSSY, COMPRESSION.JPEGXL_DNG)
DECODABLE = (
    COMPRESSION.NONE,
    COMPRESSION.JPEG,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.LZW,
    *LOSSY,
)


def is_dng(path: Path) -> bool:
    with tifffile.TiffFile(path) as file:
        return Code.DNG_VERSION in file.pages.first.tags


def read_header(path: Path) -> Header:
    with tifffile.TiffFile(path) as file:
        dng = DngFile(file)
        channels = 3 if _layout(path, dng) == "rgb" else 1
        return _metadata(path, dng).header(path, (dng.crop.height, dng.crop.width), channels)


def read_frames(path: Path) -> Iterator[Frame]:
    with tifffile.TiffFile(path) as file:
        dng = DngFile(file)
        layout = _layout(path, dng)
        check_size(path, (dng.raw.imagelength, dng.raw.imagewidth))
        camera = _camera(dng, layout)
        if layout == "rgb" and dng.raw.photometric == CFA:
            with libraw.opened(path) as raw:
                black, white = np.array(raw.black_level_per_channel[:3]), raw.white_level
                # LibRaw rounds the margins up to a whole filter tile.
                left = max(0, dng.active.left + dng.crop.left - raw.sizes.left_margin)
                top = max(0, dng.active.top + dng.crop.top - raw.sizes.top_margin)
                pixels = libraw.demosaic_xtrans(raw)[dng.crop._replace(left=left, top=top).slices]
        else:
            pixels, black, white = dng_levels.linear_samples(dng, _stored_samples(dng), layout)
        processed = layout == "rgb" or dng.raw.compression == COMPRESSION.JPEG_LOSSY
        frame = _metadata(path, dng).frame(
            path.name, pixels, layout, black, white, camera, processed=processed, noise=_noise(dng)
        )
    yield frame


def read_preview(path: Path) -> np.ndarray:
    with tifffile.TiffFile(path) as file:
        dng = DngFile(file)
        if page := _embedded_preview(dng):
            if page.compression == COMPRESSION.JPEG and len(page.dataoffsets) == 1 and not page.jpegtables:
                file.filehandle.seek(page.dataoffsets[0])
                return previews.from_jpeg(path, io.BytesIO(file.filehandle.read(page.databytecounts[0])))
            return previews.from_display(tiff.decode(page)[..., 0])
        check_size(path, (dng.raw.imagelength, dng.raw.imagewidth))
        plain = dng.raw.is_memmappable and dng.raw.shaped[0] == 1 and not any(_interleaving(dng))
        stored = dng.raw.asarray(out="memmap", squeeze=False)[0, 0] if plain else _stored_samples(dng)
        samples = stored[dng.active.slices][dng.crop.slices]
        period = max(_pattern(dng).shape) if dng.raw.photometric == CFA else 1
        if (table := dng_levels.linearization_table(dng)) is not None:
            samples = table.take(samples, mode="clip")
        black, white = dng_levels.black_tile(dng).mean(), dng_levels.white_levels(dng).min()
        return previews.from_samples(samples, black, white, period)


def _embedded_preview(dng: DngFile) -> tifffile.TiffPage | None:
    """The smallest that shows enough."""
    pages = [
        page
        for page in dng.pages
        if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        and page.dtype == np.uint8
        and previews.PREVIEW_PX // 2 <= max(page.imagelength, page.imagewidth) <= max(dng.raw.shape)
    ]
    return min(pages, key=lambda page: page.size, default=None)


def _pattern(dng: DngFile) -> np.ndarray:
    """The colour filter's letters, from the corner of the active area."""
    rows, columns = dng.integers(Code.CFA_REPEAT_PATTERN_DIM, 2) or (2, 2)
    planes = dng.integers(Code.CFA_PATTERN, rows * columns)
    if planes is None:
        raise ValueError("it does not state its colour filter")
    stated = dng.numbers(Code.CFA_PLANE_COLOR)
    colours = dict(enumerate(range(len(FILTER_COLOURS)) if stated is None else stated.tolist()))
    letters = dict(enumerate(FILTER_COLOURS))
    return np.array([letters.get(colours.get(plane, -1), "?") for plane in planes]).reshape(rows, columns)


def _layout(path: Path, dng: DngFile) -> Layout:
    """The layout of the frame. Refuses what cannot be read, so that the header already does."""
    page = dng.raw
    if page.compression not in DECODABLE:
        raise BipnetError(
            f"{path}: its DNG compression ({int(page.compression)}) is not read; convert it with Adobe DNG Converter"
        )
    tiff.check_whole(page)
    if page.samplesperpixel not in ((1,) if page.photometric == CFA else (1, 3)):
        raise BipnetError(f"{path}: DNGs with {page.samplesperpixel} colour planes are not read")
    if page.photometric != CFA:
        return "grey" if page.samplesperpixel == 1 else "rgb"
    pattern = mosaics.rephase(_pattern(dng), dng.crop)
    staggered = dng.number(Code.CFA_LAYOUT, 1) > 1
    layout = mosaics.bayer_layout(pattern) or ("rgb" if mosaics.is_xtrans(pattern) else None)
    if layout is None or staggered:
        name = "staggered" if staggered else mosaics.filter_name(pattern)
        raise BipnetError(f"{path}: its colour filter ({name}) is not read; convert the frames to linear DNG or TIFF")
    return layout


def _interleaving(dng: DngFile) -> list[tuple[int, int]]:
    """Each axis whose lines are stored field by field, as JPEG XL mosaics are, and its number of fields."""
    factors = (round(dng.number(code, 1)) for code in (Code.ROW_INTERLEAVE_FACTOR, Code.COLUMN_INTERLEAVE_FACTOR))
    return [(axis, factor) for axis, factor in enumerate(factors) if 1 < factor < 2**16]


def _stored_samples(dng: DngFile) -> np.ndarray:
    samples = tiff.decode(dng.raw)
    for axis, factor in _interleaving(dng):
        line_of_stored = np.argsort(np.arange(samples.shape[axis]) % factor, kind="stable")
        samples = samples.take(np.argsort(line_of_stored), axis)
    return samples


def _camera(dng: DngFile, layout: Layout) -> Camera:
    camera = dng_colour.read_camera(dng, grey=layout == "grey")
    stored = "rgb" if dng.raw.samplesperpixel == 3 else "grey"
    if dng.raw.photometric == CFA:
        stored = mosaics.bayer_layout(_pattern(dng)) or stored
    colour_list = dng.bytes(Code.OPCODE_LIST_3)
    shading = opcodes.shading(dng.bytes(Code.OPCODE_LIST_2), colour_list, dng.active, dng.crop, stored)
    if warps := opcodes.warps(colour_list, dng.active, dng.crop):
        camera.dng_tags[Code.OPCODE_LIST_3.value] = (tifffile.DATATYPE.UNDEFINED.value, len(warps), warps)
    scale = dng.numbers(Code.DEFAULT_SCALE, 2)
    aspect = scale[0] / scale[1] if scale is not None and scale[1] else None
    return replace(camera, shading=shading, pixel_aspect=plausible_aspect(aspect))


def _metadata(path: Path, dng: DngFile) -> Metadata:
    metadata = Metadata.from_tiff(path)
    return metadata.completed_by(Metadata.from_tags({Tag.Model: dng.bytes(Code.UNIQUE_CAMERA_MODEL)}, {}, {}))


def _noise(dng: DngFile) -> tuple[float, float] | None:
    """The mean over the colours, if the profile is plausible."""
    profile = dng.numbers(Code.NOISE_PROFILE)
    if profile is None or profile.size % 2 or not ((profile >= 0) & (profile < 1)).all() or not profile[::2].all():
        return None
    return float(profile[::2].mean()), float(profile[1::2].mean())
