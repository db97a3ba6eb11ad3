"""What a file says about itself before it is decoded, and the limits checked from that."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from burstcli.errors import BipnetError

MAX_MEGAPIXELS = 200
MIN_SIDE_PX = 16
MAX_FRAMES = 1000


@dataclass(frozen=True)
class Header:
    path: Path
    size: tuple[int, int]  # height and width of a frame, in sensor orientation, after the default crop
    channels: int  # 1 for a Bayer mosaic or grey, 3 for colour; 3 where only decoding can tell
    make: str = ""
    model: str = ""
    taken: datetime | None = None  # by the camera's clock, with sub-seconds where it records them
    exposure_s: float | None = None
    iso: float | None = None
    f_number: float | None = None
    orientation: int = 1  # EXIF, 1..8
    rendered: bool = False  # a finished picture, not RAW
    frame_count: int = 1  # more only for a clip, whose decoder may give a few less


def check_megapixels(path: Path, size: tuple[int, int]) -> None:
    height, width = size
    # Whole megapixels, as cameras count them: a "200 MP" sensor may have a little more.
    if height * width // 10**6 > MAX_MEGAPIXELS:
        raise BipnetError(f"{path}: {width} x {height} pixels is over the limit of {MAX_MEGAPIXELS} megapixels")


def check_size(path: Path, size: tuple[int, int]) -> None:
    check_megapixels(path, size)
    height, width = size
    if min(size) < MIN_SIDE_PX:
        raise BipnetError(f"{path}: {width} x {height} pixels is too small; each side needs at least {MIN_SIDE_PX}")


def check_limits(headers: Sequence[Header]) -> None:
    """Raises `BipnetError` if a frame is too large or too small, or if there are too many."""
    for header in headers:
        check_size(header.path, header.size)
    check_count([header.path for header in headers], sum(header.frame_count for header in headers))


def check_count(paths: Sequence[Path], count: int) -> None:
    if count > MAX_FRAMES:
        source = paths[0] if len(paths) == 1 else paths[0].parent
        raise BipnetError(f"{source}: {count} frames is over the limit of {MAX_FRAMES} in one burst")
