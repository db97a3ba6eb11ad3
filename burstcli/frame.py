"""One decoded frame, and what its camera says about it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from burstcli.errors import BipnetError

Layout = Literal["RGGB", "BGGR", "GRBG", "GBRG", "rgb", "grey"]
"""A Bayer pattern, read from the top left cell row by row, or full-colour or one-channel pixels."""

BAYER_LAYOUTS = ("RGGB", "BGGR", "GRBG", "GBRG")
MOST_OBLONG = 4

DngTag = tuple[str | int, int, int | str | bytes | tuple[float, ...]]
"""A TIFF tag's type, count and value, as tifffile's `extratags` takes them after the code."""


def plausible_aspect(stated: float | None) -> float:
    """A file's pixel aspect, or 1 if no camera could have meant it."""
    return float(stated) if stated and 1 / MOST_OBLONG <= stated <= MOST_OBLONG else 1.0


@dataclass(frozen=True, eq=False)
class Camera:
    """How a frame's linear values become an upright picture in sRGB."""

    make: str = ""
    model: str = ""
    white_balance: tuple[float, float, float] = (1.0, 1.0, 1.0)  # gains; green is 1
    camera_to_srgb: np.ndarray = field(default_factory=lambda: np.eye(3, dtype=np.float32))  # after white balance
    orientation: int = 1  # EXIF, 1..8
    baseline_ev: float = 0.0
    shading: np.ndarray | None = None  # (h, w, 3) float32 gains, at the centres of h x w equal cells of the frame
    rendered: bool = False  # the file held a finished picture (JPEG and the like), already given its tone curve
    exif: bytes = b""  # the tags worth carrying over, as `PIL.Image.Exif.tobytes` gives them; GPS included
    dng_tags: dict[int, DngTag] = field(default_factory=dict)  # matrices and opcodes that hold for a merged DNG
    lossy: bool = False  # rendered, and then compressed with loss
    typical_matrix: bool = False  # the model is unknown, so `camera_to_srgb` is that of a typical camera
    pixel_aspect: float = 1.0  # a pixel's width over its height, in sensor orientation

    def __post_init__(self) -> None:
        for name, shape in (("white_balance", (3,)), ("camera_to_srgb", (3, 3))):
            if (given := np.shape(getattr(self, name))) != shape:
                raise BipnetError(f"a camera's {name} must have the shape {shape}, not {given}")
        if not 1 / MOST_OBLONG <= self.pixel_aspect <= MOST_OBLONG:
            raise BipnetError(
                f"a pixel's sides may differ {MOST_OBLONG}-fold at most, not as {self.pixel_aspect:g} to 1"
            )

    @property
    def sensor_to_srgb(self) -> np.ndarray:
        """(3, 3): the white balance, and then the colour matrix."""
        return np.multiply(self.camera_to_srgb, self.white_balance)


@dataclass(frozen=True, eq=False)
class Frame:
    """Linear samples in sensor orientation, cut to the camera's default crop. Levels are in counts (DN)."""

    name: str
    pixels: np.ndarray  # uint16 or float32; (H, W) for Bayer and grey, (H, W, 3) for rgb; black level included
    layout: Layout
    black_dn: np.ndarray  # float32; (2, 2) by position for Bayer, (3,) for rgb, (1,) for grey
    white_dn: float  # as the file states it; calibration looks for a lower, real clipping point
    camera: Camera = field(default_factory=Camera)
    exposure: float | None = None  # seconds x ISO / f-number^2, with 1 for a missing ISO or f-number
    iso: float | None = None
    f_number: float | None = None
    noise: tuple[float, float] | None = None  # shot, read: variance = shot * value + read, with black 0 and white 1
    processed: bool = False  # demosaiced or compressed, so the noise of neighbouring pixels is correlated
