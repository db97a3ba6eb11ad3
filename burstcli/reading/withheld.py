"""The stops by which a camera darkened its RAW to spare the highlights, and which its own JPEG gives back.

These are Fujifilm's DR200 and DR400, and Canon's highlight tone priority.
"""

import math
import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from burstcli.reading.metadata import load_exif
from burstcli.reading.signatures import is_cr2, is_cr3, is_raf

MOST_STOPS = 4
RAF_EXPOSURE_BIAS = 0x9650
CANON_LIGHTING, HIGHLIGHT_PRIORITY = 0x4018, 3  # the tag, and the place in it


def whole_stops(stops: float) -> float:
    """Without the fraction, which is a maker's or converter's taste in brightness."""
    return float(min(max(math.floor(stops + 0.1), 0), MOST_STOPS))


def withheld_stops(path: Path, head: bytes) -> float:
    """`head` is the start of the file. 0 for other makers."""
    with path.open("rb") as file, suppress(Exception):  # An odd note is no reason to refuse a picture.
        if is_raf(head):
            return whole_stops(-_raf_bias(file))
        if is_cr3(head) or is_cr2(head):
            return float(load_exif(_canon_notes(head))[CANON_LIGHTING][HIGHLIGHT_PRIORITY] in (1, 2))
    return 0.0


def _raf_bias(file: BinaryIO) -> float:
    def read(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, file.read(struct.calcsize(layout)))

    file.seek(*read(">92xI"))
    for _ in range(min(*read(">I"), 255)):
        code, length = read(">2H")
        if code == RAF_EXPOSURE_BIAS:
            numerator, denominator = read(">2h")
            return numerator / denominator
        file.seek(length, 1)
    return 0.0


def _canon_notes(head: bytes) -> bytes:
    """A TIFF stream whose first directory is the maker's note."""
    if not head.startswith(b"II"):
        return head.partition(b"CMT3")[2]
    # In a CR2 the note's offsets count from the start of the file.
    start = head.index(load_exif(head).get_ifd(IFD.Exif)[Tag.MakerNote])
    return head[:4] + struct.pack("<I", start) + head[8:]
