"""Hands each file to the reader of its format, and turns every failure into one line."""

import logging
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from burstcli.errors import BipnetError
from burstcli.frame import Frame
from burstcli.reading import dng, heic, jpeg, native, png, suffixes, tiff, video
from burstcli.reading.header import Header
from burstcli.reading.metadata import Metadata, printable

# These libraries remark on harmless oddities in files. What matters is raised.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg|Png)ImagePlugin")

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1")


class Format(Protocol):
    """What the module of each format provides."""

    def read_header(self, path: Path) -> Header: ...
    def read_frames(self, path: Path) -> Iterator[Frame]: ...
    def read_preview(self, path: Path) -> np.ndarray: ...


def read_header(path: Path) -> Header:
    """Size, camera, time and exposure, without decoding pixels."""
    with _reported(path):
        return _format_of(path).read_header(path)


def read_frames(path: Path | str) -> Iterator[Frame]:
    """The one frame of a still, or each frame of a clip. Safe in threads. Pixels may be a view with gaps."""
    path = Path(path)
    with _reported(path):
        yield from _format_of(path).read_frames(path)


def read_preview(path: Path) -> np.ndarray:
    """(h, w) float32 grey, roughly linear with white at 1, at most 192 a side, by the cheapest route."""
    with _reported(path):
        return _format_of(path).read_preview(path)


def is_own_output(path: Path) -> bool:
    """Whether the file's Software tag says that bipnet wrote it. False for what is missing or unreadable."""
    try:
        with _reported(path):
            reader = _format_of(path)
            if reader is jpeg:
                metadata = jpeg.read_metadata(path)
            elif reader is png:
                metadata = png.read_metadata(path)
            elif reader in (tiff, dng):
                metadata = Metadata.from_tiff(path)
            else:
                return False
            return metadata.software.startswith("bipnet")
    except BipnetError:
        return False


def _format_of(path: Path) -> Format:
    """By content where that is plain: phones and messengers save pictures under the wrong suffix."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise BipnetError(f"{path}: is not an ordinary file")
    with path.open("rb") as file:
        start = file.read(12)
    suffix = path.suffix.lower()
    if not start:
        raise BipnetError(f"{path}: the file is empty")
    if start.startswith(b"\xff\xd8\xff"):
        return jpeg
    if start.startswith(b"\x89PNG"):
        return png
    if start[4:] in HEIC_BRANDS or suffix in suffixes.HEIC:
        return heic
    if suffix in suffixes.CLIP:
        return video
    if suffix in suffixes.NATIVE_RAW:
        return native
    if start.startswith(TIFF_SIGNATURES):
        return dng if suffix == ".dng" or dng.is_dng(path) else tiff
    raise BipnetError(f"{path}: is damaged, or is not the kind of picture that its name says")


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except BipnetError:
        raise
    except MemoryError as error:
        raise BipnetError(f"{path}: there is not enough memory to decode it") from error
    except Exception as error:  # Decoders answer damaged bytes with almost any exception.
        if isinstance(error, OSError) and error.filename:
            raise BipnetError(f"{path}: cannot be read: {error.strerror}") from error
        detail = printable(str(error))[:120] or type(error).__name__
        raise BipnetError(f"{path}: is damaged or cut short ({detail})") from error
