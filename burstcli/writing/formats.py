"""The output formats: what each can hold, and how it is written."""

import io
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from kornia_rs.image import Image as KorniaImage
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base

from burstcli.atomic import atomic_path
from burstcli.developing import Bits, Picture, Space
from burstcli.errors import BipnetError
from burstcli.writing.dng import write_linear_dng
from burstcli.writing.exif import Exif, inherited_exif
from burstcli.writing.icc import icc_profile
from burstcli.writing.tiff import extra_tags, rows_per_strip, tiff_with_exif

_PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[Picture, Path, Exif], None]
    depths: Mapping[Space, tuple[Bits, ...]]  # the first space, and the first depth of each, are the defaults
    least_share: float  # of the pixels' bytes, that a photograph's file plainly needs
    max_side_px: int = 1_000_000
    max_bytes: int | None = None
    in_memory: bool = False  # it is encoded whole, and then written


def write_picture(picture: Picture, path: Path | str, keep_location: bool = False) -> None:
    """Writes the format that the suffix names, and replaces what is there: `check_output` says whether it may."""
    path = Path(path)
    format = format_of(path)
    bits = 8 * picture.pixels.itemsize
    if bits not in format.depths.get(picture.space, ()):
        raise BipnetError(f"{path}: {format.name} cannot hold a {bits}-bit picture in {picture.space} colours")
    check_size(path, picture.pixels.shape, bits)
    exif = inherited_exif(picture.camera, orientation=1, srgb=picture.space == "srgb", keep_location=keep_location)
    with atomic_path(path) as temporary:
        format.write(picture, temporary, exif)


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise BipnetError(f"{path}: the name must end in .png, .jpg, .tif or .dng, which picks the format")
    return _FORMATS[path.suffix.lower()]


def check_size(path: Path, shape: tuple[int, ...], bits: int) -> int:
    """Refuses a picture of (H, W, ...) that its format cannot hold. Returns the bytes of its pixels."""
    format, (height, width) = format_of(path), shape[:2]
    size = height * width * 3 * bits // 8
    if max(height, width) > format.max_side_px:
        raise BipnetError(
            f"{path}: {format.name} holds at most {format.max_side_px} pixels a side, not {width} x {height}"
        )
    if format.max_bytes and size > format.max_bytes:
        raise BipnetError(
            f"{path}: {format.name} holds at most {format.max_bytes / 1e9:.1f} GB, and {width} x {height} pixels of "
            f"{bits} bits need {size / 1e9:.1f} GB; use .png, --crop or a smaller --scale"
        )
    return size


def encoder_bytes(path: Path, shape: tuple[int, ...], bits: int) -> int:
    """The memory that writing needs beside the picture: about one copy, and one more to swap 16-bit samples' bytes."""
    return check_size(path, shape, bits) * bits // 8 if format_of(path).in_memory else 0


def _write_png(picture: Picture, path: Path, exif: Exif) -> None:
    # Level 1 is fdeflate: on photographs, five times as fast as zlib's quickest setting, and no larger.
    encoded = memoryview(KorniaImage.fromarray(np.ascontiguousarray(picture.pixels)).encode("png", compress_level=1))
    with path.open("wb") as file:
        file.write(encoded[:_PNG_HEADER_BYTES])
        if picture.space == "srgb":
            PngImagePlugin.putchunk(file, b"sRGB", b"\0")
        else:
            PngImagePlugin.putchunk(file, b"iCCP", b"Linear sRGB\0\0", zlib.compress(icc_profile("linear")))
        PngImagePlugin.putchunk(file, b"tEXt", b"Software\0", exif.main[Base.Software].encode())
        PngImagePlugin.putchunk(file, b"eXIf", exif.block())
        file.write(encoded[_PNG_HEADER_BYTES:])


def _write_jpeg(picture: Picture, path: Path, exif: Exif) -> None:
    # Through memory: writing to a file, Pillow does not notice a disk that fills up during its last block.
    image, encoded = Image.fromarray(picture.pixels), io.BytesIO()
    block = b"Exif\0\0" + exif.block()
    image.save(encoded, "JPEG", quality=95, subsampling="4:4:4", exif=block, icc_profile=icc_profile(picture.space))
    path.write_bytes(encoded.getbuffer())


def _write_tiff(picture: Picture, path: Path, exif: Exif) -> None:
    with tiff_with_exif(path, exif) as (writer, exif_tags):
        writer.write(
            picture.pixels,
            photometric="rgb",
            rowsperstrip=rows_per_strip(picture.pixels.shape[1]),
            iccprofile=icc_profile(picture.space),
            metadata=None,
            software=False,
            extratags=extra_tags(exif_tags),
        )


_TIFF_BYTES = 4_200_000_000  # offsets have 32 bits, and photo editors do not open BigTIFF
_JPEG = Format("JPEG", _write_jpeg, {"srgb": (8,)}, least_share=0.02, max_side_px=65_500, in_memory=True)
_TIFF = Format("TIFF", _write_tiff, {"srgb": (16, 8, 32), "linear": (16, 32)}, least_share=1, max_bytes=_TIFF_BYTES)
_FORMATS = {
    ".png": Format("PNG", _write_png, {"srgb": (8, 16), "linear": (16,)}, least_share=0.2, in_memory=True),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    # LibRaw keeps sizes in 16 bits, and refuses more than 64,000.
    ".dng": Format("DNG", write_linear_dng, {"camera": (16,)}, 1, max_side_px=64_000, max_bytes=_TIFF_BYTES),
}
