"""JPEG, through Pillow."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from burstcli.frame import Frame
from burstcli.reading import previews
from burstcli.reading.header import Header, check_size
from burstcli.reading.jpeg_file import open_jpeg
from burstcli.reading.metadata import Metadata
from burstcli.reading.rendered import Encoding, rendered_frame

END_MARKER = b"\xff\xd9"
FILLER_GREY = 128


def read_metadata(path: Path) -> Metadata:
    with open_jpeg(path) as picture:
        return Metadata.from_bytes(picture.info.get("exif"))


def read_header(path: Path) -> Header:
    with open_jpeg(path) as picture:
        metadata = Metadata.from_bytes(picture.info.get("exif"))
        return metadata.header(path, (picture.height, picture.width), 1 if picture.mode == "L" else 3, rendered=True)


def read_frames(path: Path) -> Iterator[Frame]:
    with open_jpeg(path) as picture:
        check_size(path, (picture.height, picture.width))
        picture.load()
        pixels, info = np.atleast_3d(np.asarray(picture)), picture.info
    if (pixels[-1, -1] == FILLER_GREY).all() and _ends_early(path.read_bytes(), pixels):
        raise ValueError("the file ends before the picture does")
    metadata = Metadata.from_bytes(info.get("exif"))
    yield rendered_frame(path.name, pixels, Encoding(info.get("icc_profile")), metadata, lossy=True)


def read_preview(path: Path) -> np.ndarray:
    check_size(path, read_header(path).size)
    with path.open("rb") as file:
        return previews.from_jpeg(path, file)


def _ends_early(data: bytes, pixels: np.ndarray) -> bool:
    """Recovery programs close a cut file with an end marker, and libjpeg then fills the rest with grey.

    More data before the marker changes such a picture, and leaves a whole one as it is.
    """
    start, marker, rest = data.rpartition(END_MARKER)
    with open_jpeg(io.BytesIO(start + bytes(4096) + marker + rest)) as longer:
        return not np.array_equal(np.atleast_3d(np.asarray(longer)), pixels)
