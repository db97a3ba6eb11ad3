"""Notices a maker's RAW that was cut short, as by an interrupted copy.

LibRaw's decoders for Sony's compressed files, Panasonic's, and Nikon's and Fujifilm's packed ones do not: they repeat
what they read last, or leave black.
"""

import struct
from contextlib import suppress
from pathlib import Path

import tifffile

from burstcli.errors import BipnetError
from burstcli.reading.dng_file import CFA, directories
from burstcli.reading.signatures import is_raf, is_rw2
from burstcli.reading.tiff import data_end

RAF_PICTURE_SPAN = struct.Struct(">100x2I")  # offset and length
RW2_BITS, RW2_FORMAT, RW2_OFFSET = 0x0A, 0x2D, 0x118
RW2_PIXELS_IN_16_BYTES = {(4, 12): 14, (5, 12): 10, (5, 14): 9}  # by format and bits; LibRaw checks the later ones


def check_whole(path: Path, head: bytes, pixels: int) -> None:
    """`head` is the start of the file, and `pixels` counts the sensor's, margins included."""
    end = 0
    with suppress(Exception):  # Whether an odd container is sound is the decoder's to say.
        end = _picture_end(path, head, pixels)
    if path.stat().st_size < end:
        raise BipnetError(f"{path}: is damaged or cut short (the file ends before the picture does)")


def _picture_end(path: Path, head: bytes, pixels: int) -> int:
    if is_raf(head):
        return sum(RAF_PICTURE_SPAN.unpack_from(head))
    with tifffile.TiffFile(path) as tiff:
        if is_rw2(head):  # Panasonic's stated byte count is not that of the packed data.
            value = tiff.pages.first.tags.valueof
            return value(RW2_OFFSET) + 16 * pixels // RW2_PIXELS_IN_16_BYTES[value(RW2_FORMAT), value(RW2_BITS)]
        return max(data_end(page) for page in directories(tiff) if page.photometric == CFA)
