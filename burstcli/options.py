"""Every choice that merging offers. The defaults need no knowledge of the camera or the burst."""

import math
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Literal, get_args

from burstcli.errors import BipnetError

Task = Literal["sr", "denoise", "lowlight"]
Quality = Literal["fast", "standard", "best"]

LEAST_TILE_PX = 64


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options under the same names, then what only a benchmark or a lab can know."""

    scale: int | None = None  # by default 2 for sr, if the weights offer it, and otherwise 1
    quality: Quality = "standard"
    reference: str | int | None = None  # a file name, or a place among the frames
    crop: tuple[int, int, int, int] | None = None  # x, y, width, height in pixels of the upright frame
    strength: float = 1.0
    sharpness: float = 1.0
    black: float | None = None  # in counts
    white: float | None = None
    keep_hot_pixels: bool = False
    keep_fringes: bool = False

    ev: float = 0.0
    wb: Literal["camera", "auto"] | tuple[float, float, float] = "camera"
    linear: bool = False
    bits: int | None = None
    keep_location: bool = False
    force: bool = False

    weights: Path | str | None = None
    device: str = "auto"
    tile: int | None = None  # side in sensor pixels

    noise: tuple[float, float] | None = None  # shot, read: variance = shot * value + read, with white at 1
    blur_px: float | None = None  # sigma of lens and pixel aperture together, in sensor pixels
    clipped: bool | None = None  # whether noise below black was cut off
    view_shift_px: tuple[float, float] = (0.0, 0.0)  # the picture shows what the reference has this far right and down
    screen_frames: bool = True  # drop bad frames, fit each frame's exposure, and even out flicker

    def __post_init__(self) -> None:
        if self.quality not in get_args(Quality):
            raise BipnetError(f"--quality must be fast, standard or best, not {self.quality}")
        for name, value, most in (("strength", self.strength, 4), ("sharpness", self.sharpness, 2)):
            if not 0 <= value <= most:
                raise BipnetError(f"--{name} must lie between 0 and {most}, not {value}")
        for name, level in (("black", self.black), ("white", self.white)):
            if level is not None and not (isinstance(level, Real) and 0 <= level < math.inf):
                raise BipnetError(f"--{name} must be one level of 0 or more, not {level}")
        if self.crop is not None:
            if len(self.crop) != 4:
                raise BipnetError(f"--crop takes X,Y,W,H, not {self.crop}")
            object.__setattr__(self, "crop", tuple(map(int, self.crop)))
        if self.tile is not None and self.tile < LEAST_TILE_PX:
            raise BipnetError(f"--tile must be at least {LEAST_TILE_PX} pixels, not {self.tile}")
        if self.noise is not None and not (0 <= self.noise[0] < math.inf and 0 < self.noise[1] < math.inf):
            raise BipnetError(f"noise needs a shot part of 0 or more and a read part above 0, not {self.noise}")


DEFAULTS = Options()
