"""TIFF pictures. Only the first page is read: later ones are thumbnails or layers."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from burstcli.errors import BipnetError
from burstcli.frame import Frame
from burstcli.reading import previews
from burstcli.reading.header import Header, check_size
from burstcli.reading.metadata import Metadata
from burstcli.reading.rendered import Encoding, rendered_frame

GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
COLOUR_PLANES: dict[int, int] = {
    **dict.fromkeys((*GREYS, PHOTOMETRIC.PALETTE), 1),
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
MAX_PLANES = 8
BLANK = bytes(512)


def read_header(path: Path) -> Header:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        _colour_planes(path, page)
        size, channels = (int(page.imagelength), int(page.imagewidth)), 1 if page.photometric in GREYS else 3
    return Metadata.from_tiff(path).header(path, size, channels, rendered=True)


def read_frames(path: Path) -> Iterator[Frame]:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_size(path, (page.imagelength, page.imagewidth))
        planes = _colour_planes(path, page)
        pixels, icc = decode(page)[..., :planes], page.iccprofile
        if page.photometric == PHOTOMETRIC.PALETTE:
            pixels = np.asarray(page.colormap).T[pixels[..., 0].astype(np.uint16)]
        elif pixels.dtype.kind == "f":
            pixels = pixels.astype(np.float32, copy=False)
        elif page.bitspersample not in (8, 16):
            pixels = (pixels * np.float32(0xFFFF / (2**page.bitspersample - 1))).round().astype(np.uint16)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            pixels = 1 - pixels if pixels.dtype.kind == "f" else ~pixels
    yield rendered_frame(path.name, pixels, Encoding(icc), Metadata.from_tiff(path))


def read_preview(path: Path) -> np.ndarray:
    return previews.from_frame(next(read_frames(path)))


def data_end(page: tifffile.TiffPage) -> int:
    return max(offset + length for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True))


def check_whole(page: tifffile.TiffPage) -> None:
    """tifffile would fill what is missing with black."""
    pieces = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if len(pieces) < np.prod(page.chunked) or not all(offset and length for offset, length in pieces):
        raise ValueError("part of the picture is missing")
    if data_end(page) > page.parent.filehandle.size:
        raise ValueError("the file ends before the picture does")


def ends_blank(page: tifffile.TiffPage) -> bool:
    """Whether zeros replace the end of its last JPEG, as after an interrupted copy. They would decode without fault."""
    offset, length = max(zip(page.dataoffsets, page.databytecounts, strict=True))
    file = page.parent.filehandle
    file.seek(offset + max(0, length - len(BLANK)))
    if file.read(len(BLANK)) != BLANK:
        return False
    file.seek(offset)
    return b"\xff\xd9" not in file.read(length)


def decode(page: tifffile.TiffPage) -> np.ndarray:
    """(H, W, C) samples, on the calling thread: frames are already decoded side by side."""
    if page.samplesperpixel > MAX_PLANES or page.imagedepth != 1 or page.dtype is None:
        raise ValueError("its samples are not those of a photograph")
    if page.compression == COMPRESSION.JPEG and ends_blank(page):
        raise ValueError("the end of the picture is blank")
    samples = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return samples[0] if len(samples) == 1 else np.moveaxis(samples[..., 0], 0, -1)


def _colour_planes(path: Path, page: tifffile.TiffPage) -> int:
    check_whole(page)
    decoded_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    planes = 3 if decoded_to_rgb else COLOUR_PLANES.get(page.photometric, 0)
    if not 0 < planes <= page.samplesperpixel:
        space = getattr(page.photometric, "name", page.photometric)
        raise BipnetError(f"{path}: TIFFs in {space} colours are not read; save the frames as RGB")
    if page.sampleformat not in (1, 3) or (page.sampleformat == 3 and planes == 4):
        raise BipnetError(f"{path}: TIFFs with this kind of sample are not read; save the frames as 16-bit RGB")
    return planes
