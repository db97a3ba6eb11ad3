"""The directories of a DNG, and their tags as checked numbers."""

from enum import IntEnum

import numpy as np
import tifffile

from burstcli.reading.metadata import printable
from burstcli.scene import Window

CFA, LINEAR_RAW = 32803, 34892
NUMBER_TYPES = {1: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "i4", 11: "f4", 12: "f8"}
RATIONAL_TYPES = (5, 10)


class Code(IntEnum):
    CFA_REPEAT_PATTERN_DIM = 33421
    CFA_PATTERN = 33422
    DNG_VERSION = 50706
    UNIQUE_CAMERA_MODEL = 50708
    CFA_PLANE_COLOR = 50710
    CFA_LAYOUT = 50711
    LINEARIZATION_TABLE = 50712
    BLACK_LEVEL_REPEAT_DIM = 50713
    BLACK_LEVEL = 50714
    BLACK_LEVEL_DELTA_H = 50715
    BLACK_LEVEL_DELTA_V = 50716
    WHITE_LEVEL = 50717
    DEFAULT_SCALE = 50718
    DEFAULT_CROP_ORIGIN = 50719
    DEFAULT_CROP_SIZE = 50720
    ANALOG_BALANCE = 50727
    AS_SHOT_NEUTRAL = 50728
    AS_SHOT_WHITE_XY = 50729
    BASELINE_EXPOSURE = 50730
    ORIGINAL_RAW_FILE_NAME = 50827
    ACTIVE_AREA = 50829
    CAMERA_CALIBRATION_SIGNATURE = 50931
    PROFILE_CALIBRATION_SIGNATURE = 50932
    ROW_INTERLEAVE_FACTOR = 50975
    OPCODE_LIST_2 = 51009
    OPCODE_LIST_3 = 51022
    NOISE_PROFILE = 51041
    COLUMN_INTERLEAVE_FACTOR = 52547


def directories(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The first directory and those under it, where RAW formats keep their pictures."""
    first = tiff.pages.first
    return [first, *(page.aspage() for page in first.pages or ())]


class DngFile:
    """Looks tags up in the RAW picture's directory, then in the first one."""

    def __init__(self, tiff: tifffile.TiffFile) -> None:
        self.tiff = tiff
        self.pages = directories(tiff)
        raws = [page for page in self.pages if page.photometric in (CFA, LINEAR_RAW)]
        if not raws:
            raise ValueError("it holds no RAW picture")
        self.raw = min(raws, key=lambda page: page.subfiletype)
        self.active = self._active_area()
        self.crop = self._default_crop()  # within the active area

    def numbers(self, code: int, count: int | None = None) -> np.ndarray | None:
        """Finite float64 values; None if the tag is missing, is no such thing, or has another `count`."""
        tag = self._tag(code)
        if tag is None or tag.dtype not in NUMBER_TYPES or not tag.count or count not in (None, tag.count):
            return None
        with np.errstate(all="ignore"):
            values = np.frombuffer(self.bytes(code), self.tiff.byteorder + NUMBER_TYPES[tag.dtype]).astype(float)
            if tag.dtype in RATIONAL_TYPES:
                values = np.where(values[::2] == 0, 0, values[::2] / values[1::2])  # cameras write 0/0 for 0
        return values if np.isfinite(values).all() else None

    def number(self, code: int, default: float) -> float:
        values = self.numbers(code)
        return default if values is None else float(values[0])

    def integers(self, code: int, count: int) -> list[int] | None:
        values = self.numbers(code, count)
        return None if values is None else [round(value) for value in values]

    def text(self, code: int) -> str:
        return printable(self.bytes(code)[:256].decode(errors="replace"))

    def bytes(self, code: int) -> bytes:
        tag = self._tag(code)
        if tag is None:
            return b""
        self.tiff.filehandle.seek(tag.valueoffset)
        return self.tiff.filehandle.read(tag.valuebytecount)

    def _tag(self, code: int) -> tifffile.TiffTag | None:
        return self.raw.tags.get(code) or self.pages[0].tags.get(code)

    def _active_area(self) -> Window:
        height, width = int(self.raw.imagelength), int(self.raw.imagewidth)
        top, left, bottom, right = self.integers(Code.ACTIVE_AREA, 4) or (0, 0, height, width)
        return _within(Window(left, top, right - left, bottom - top), width, height)

    def _default_crop(self) -> Window:
        left, top = self.integers(Code.DEFAULT_CROP_ORIGIN, 2) or (0, 0)
        width, height = self.integers(Code.DEFAULT_CROP_SIZE, 2) or (self.active.width, self.active.height)
        return _within(Window(left, top, width, height), self.active.width, self.active.height)


def _within(window: Window, width: int, height: int) -> Window:
    """The part of `window` inside a picture; the whole picture if there is none."""
    whole = Window(0, 0, width, height)
    part = window.grown(0, whole)
    return part if part.width > 0 and part.height > 0 else whole
