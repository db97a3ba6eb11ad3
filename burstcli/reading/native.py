"""The camera makers' own RAW formats, through LibRaw."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL.ExifTags import Base as Tag

from burstcli.errors import BipnetError
from burstcli.frame import Camera, Frame
from burstcli.reading import colour, libraw, mosaics, previews
from burstcli.reading.header import Header, check_size
from burstcli.reading.jpeg_file import open_jpeg
from burstcli.reading.metadata import Metadata, load_exif
from burstcli.reading.native_colour import as_shown, with_colours
from burstcli.reading.signatures import is_cr3, is_orf, is_phase_one, is_rw2
from burstcli.reading.truncation import check_whole
from burstcli.reading.withheld import withheld_stops
from burstcli.scene import Window

FLIP_OF_ORIENTATION = (0, 1, 3, 2, 4, 6, 7, 5)
HEAD_BYTES = 1 << 18  # holds the EXIF of the formats that are not quite TIFF


def read_header(path: Path) -> Header:
    with libraw.opened(path) as raw:
        metadata, crop = _metadata(path, _head(path), raw), default_crop(raw.sizes)
        # LibRaw tells the filter only after decoding, so any Fujifilm file may be X-Trans.
        demosaiced = raw.num_colors > 3 or path.suffix.lower() == ".raf"
        return metadata.header(path, (crop.height, crop.width), 3 if demosaiced else 1)


def read_frames(path: Path) -> Iterator[Frame]:
    if path.suffix.lower() == ".x3f":
        raise BipnetError(f"{path}: Foveon sensors are not read; convert the frames to DNG or TIFF")
    with libraw.opened(path) as raw:
        check_size(path, (raw.sizes.height, raw.sizes.width))
        head = _head(path)
        check_whole(path, head, raw.sizes.raw_height * raw.sizes.raw_width)
        metadata = _metadata(path, head, raw)
        raw.unpack()
        frame = _decode(path, head, raw, metadata.completed_by(_decoded_metadata(raw)))
    yield replace(frame, camera=replace(frame.camera, baseline_ev=withheld_stops(path, head)))


def read_preview(path: Path) -> np.ndarray:
    with libraw.opened(path) as raw:
        thumbnail = libraw.thumbnail(raw)
    if thumbnail is None:
        return previews.from_frame(next(read_frames(path)))
    if isinstance(thumbnail, bytes):
        return previews.from_jpeg(path, io.BytesIO(thumbnail))
    return previews.from_display(thumbnail)


def default_crop(sizes: Any) -> Window:
    """The camera's own framing, within the visible area."""
    left, width = _crop_span(sizes.crop_left_margin - sizes.left_margin, sizes.crop_width, sizes.width)
    top, height = _crop_span(sizes.crop_top_margin - sizes.top_margin, sizes.crop_height, sizes.height)
    return Window(left, top, width, height)


def _crop_span(start: int, length: int, visible: int) -> tuple[int, int]:
    if length % 2 and start > 0:  # LibRaw made an odd start even; the camera's JPEG and a DNG have that line.
        start, length = start - 1, length + 1
    start, end = max(start, 0), min(start + length, visible)
    return (start, end - start) if end - start >= visible // 4 else (0, visible)


def _decode(path: Path, head: bytes, raw: Any, metadata: Metadata) -> Frame:
    sizes, crop = raw.sizes, default_crop(raw.sizes)
    name = metadata.model if metadata.make.split(" ")[0] in metadata.model else f"{metadata.make} {metadata.model}"
    plain = Camera(dng_tags=colour.model_tags(name.strip()))
    visible = raw.raw_image_visible
    # SuperCCD's diagonal grid and oblong pixels have to be resampled.
    square = visible.shape == (sizes.height, sizes.width) and abs(sizes.pixel_aspect - 1) < 0.01
    if square and raw.num_colors == 1:
        black = np.array(raw.black_level_per_channel[:1])
        return metadata.frame(path.name, visible[crop.slices], "grey", black, _white(raw), plain, processed=False)
    if square and raw.num_colors == 3:
        sites = np.array(
            [
                [raw.raw_color(sizes.top_margin + y, sizes.left_margin + x) for x in range(raw.raw_pattern.shape[1])]
                for y in range(raw.raw_pattern.shape[0])
            ]
        )
        sites = mosaics.rephase(sites, crop)
        pattern = np.array(list(raw.color_desc.decode()))[sites]
        blacks, white, camera = np.array(raw.black_level_per_channel), _white(raw), with_colours(plain, raw)
        if layout := mosaics.bayer_layout(pattern):
            if is_phase_one(head):
                visible, blacks = libraw.corrected_mosaic(raw), 0 * blacks
            pixels, black = visible[crop.slices], blacks[sites[:2, :2]]
        elif mosaics.is_xtrans(pattern):
            pixels, black = libraw.demosaic_xtrans(raw)[crop.slices], blacks[:3]
        else:
            raise BipnetError(f"{path}: its colour filter ({mosaics.filter_name(pattern)}) is not read")
        frame = metadata.frame(path.name, pixels, layout or "rgb", black, white, camera, processed=not layout)
        return frame if colour.is_white_balance(raw.camera_whitebalance) else as_shown(frame, path, raw)
    # Four-colour filters, small RAW and the like have no three camera colours to merge in.
    pixels = libraw.develop(raw)
    if pixels.shape[:2] == (sizes.height, sizes.width):
        pixels = pixels[crop.slices]
    camera = replace(plain, dng_tags=colour.daylight_matrix_tags(np.eye(3), (1, 1, 1)))
    return metadata.frame(path.name, pixels, "rgb", np.zeros(3), 0xFFFF, camera, processed=True)


def _white(raw: Any) -> float:
    """The maker's own limit where it is lower than LibRaw's, unless it is plainly in other units."""
    stated = min(raw.camera_white_level_per_channel or [0])
    return stated if 0.6 * raw.white_level < stated < raw.white_level else raw.white_level


def _metadata(path: Path, head: bytes, raw: Any) -> Metadata:
    metadata = container_metadata(path, head)
    complete = metadata.model and metadata.exposure_s and metadata.iso
    if not complete and isinstance(jpeg := libraw.thumbnail(raw), bytes):
        # Where the preview has no EXIF of its own, LibRaw gives it what it found in the file.
        with suppress(OSError, SyntaxError), open_jpeg(io.BytesIO(jpeg)) as preview:
            metadata = metadata.completed_by(Metadata.from_bytes(preview.info.get("exif")))
    flip = raw.sizes.flip
    return replace(metadata, orientation=FLIP_OF_ORIENTATION.index(flip) + 1 if flip in FLIP_OF_ORIENTATION else 1)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def container_metadata(path: Path, head: bytes) -> Metadata:
    if is_cr3(head):  # CR3 keeps each directory as a TIFF stream in a box of its own.
        return Metadata.from_tags(*(load_exif(head.partition(box)[2]) for box in (b"CMT1", b"CMT2", b"CMT4")))
    if is_orf(head) or is_rw2(head):  # Olympus and Panasonic: TIFF under another signature
        return Metadata.from_bytes(b"II*\0" + head[4:])
    return Metadata.from_tiff(path)


def _decoded_metadata(raw: Any) -> Metadata:
    """What LibRaw found in the maker's notes. It reports unknown values as 0, or as one second at f/1."""
    other, lens = raw.other, raw.lens
    photo = {Tag.ISOSpeedRatings: other.iso_speed, Tag.FocalLength: other.focal_length}
    photo |= {Tag.LensMake: lens.make.encode(), Tag.LensModel: lens.model.encode()}
    if other.iso_speed:
        photo |= {Tag.ExposureTime: other.shutter_speed, Tag.FNumber: other.aperture}
    if other.timestamp and other.timestamp.year > 1970:
        photo[Tag.DateTimeOriginal] = f"{other.timestamp:%Y:%m:%d %H:%M:%S}"
    return Metadata.from_tags({}, {code: value for code, value in photo.items() if value}, {})
