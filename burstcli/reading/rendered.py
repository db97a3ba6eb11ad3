"""Finished pictures, whatever their colour space, as frames of linear sRGB."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from burstcli.errors import BipnetError
from burstcli.frame import Camera, Frame
from burstcli.reading.colour import SRGB_TO_XYZ
from burstcli.reading.metadata import Metadata

FULL_SCALE = 0xFFFF
D65 = (0.3127, 0.3290)
SRGB_PRIMARIES = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
ADOBE_RGB_PRIMARIES, ADOBE_RGB_GAMMA = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256
# By the codes of ITU-T H.273, which video and HEIC use: BT.2020 and Display P3.
CODED_PRIMARIES = {9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046), 12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)}
LINEAR_TRANSFER, PQ_TRANSFER = 8, 16
CURVE_POINTS = 4081  # 16 x 255 + 1, so that every 8-bit value is among them
PROFILE_SPACES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}


@dataclass(frozen=True)
class Encoding:
    """What a file's numbers mean. The default is sRGB."""

    icc: bytes | None = None  # overrules the rest, if it is usable
    primaries: tuple[float, ...] = SRGB_PRIMARIES  # x and y of red, green and blue
    gamma: float | None = None  # None for the sRGB curve


def coded_encoding(name: str, primaries: int, transfer: int, icc: bytes | None = None) -> Encoding:
    """From H.273 codes. Video curves, HLG too, are made to look right on an ordinary screen: they count as sRGB."""
    if transfer == PQ_TRANSFER:
        raise BipnetError(f"{name}: HDR pictures with the PQ curve are not read; export them as SDR")
    return Encoding(icc, CODED_PRIMARIES.get(primaries, SRGB_PRIMARIES), 1.0 if transfer == LINEAR_TRANSFER else None)


def rendered_frame(
    name: str, pixels: np.ndarray, encoding: Encoding, metadata: Metadata, *, lossy: bool = False
) -> Frame:
    """`pixels` is (H, W, C), grey, RGB or CMYK: uint8 or uint16 over the whole range, or float32 and linear."""
    if metadata.adobe_rgb and encoding == Encoding():
        encoding = Encoding(primaries=ADOBE_RGB_PRIMARIES, gamma=ADOBE_RGB_GAMMA)
    linear = _linear_srgb(pixels, encoding)
    grey = linear.ndim == 2
    white = 1.0 if linear.dtype == np.float32 else FULL_SCALE
    black, camera = np.zeros(1 if grey else 3), Camera(rendered=True, lossy=lossy)
    return metadata.frame(name, linear, "grey" if grey else "rgb", black, white, camera, processed=True)


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """(H, W, 1 or 3) from grey or RGB with or without alpha."""
    pixels = np.atleast_3d(pixels)
    return pixels[..., : 3 if pixels.shape[2] >= 3 else 1]


def _linear_srgb(pixels: np.ndarray, encoding: Encoding) -> np.ndarray:
    import cv2

    channels = pixels.shape[2]
    icc = encoding.icc if encoding.icc and _is_usable(encoding.icc, channels) else None
    model = _fit_profile(icc, channels) if icc else _stated_model(encoding.primaries, encoding.gamma)
    if icc and model is None:
        pixels, model = (
            _through_profile(pixels, icc, srgb_profile(linear=False)),
            _stated_model(SRGB_PRIMARIES, None),
        )
    elif channels == 4:
        white = np.iinfo(pixels.dtype).max
        pixels = ((white - pixels[..., :3]) * (1 - pixels[..., 3:] / np.float32(white))).round().astype(pixels.dtype)
    assert model is not None
    curve, to_srgb = model
    pixels = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    if pixels.dtype == np.float32:
        linear = np.nan_to_num(pixels, posinf=1, neginf=0)
    else:
        codes = np.linspace(0, 1, np.iinfo(pixels.dtype).max + 1)
        table = (
            (np.interp(codes, np.linspace(0, 1, CURVE_POINTS), curve).clip(0, 1) * FULL_SCALE).round().astype(np.uint16)
        )
        linear = cv2.LUT(pixels, table)
    return linear if linear.ndim == 2 or np.allclose(to_srgb, np.eye(3), atol=2e-3) else cv2.transform(linear, to_srgb)


def _stated_model(primaries: tuple[float, ...], gamma: float | None) -> tuple[np.ndarray, np.ndarray]:
    """The curve to linear light at `CURVE_POINTS` even steps, and the matrix from there to sRGB."""
    code = np.linspace(0, 1, CURVE_POINTS)
    curve = code**gamma if gamma else np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)
    x, y = np.reshape(primaries, (3, 2)).T
    to_srgb = np.linalg.solve(SRGB_TO_XYZ, [x, y, 1 - x - y])
    return curve, to_srgb * np.linalg.solve(to_srgb, np.ones(3))


@lru_cache(maxsize=8)
def _is_usable(icc: bytes, channels: int) -> bool:
    """Viewers ignore a profile that is broken or made for other channels, and so do we."""
    import imagecodecs

    if icc[16:20] != PROFILE_SPACES[channels]:
        return False
    try:
        _through_profile(np.zeros((1, 1, channels), np.uint8), icc, srgb_profile(linear=False))
    except imagecodecs.CmsError:
        return False
    return True


@lru_cache(maxsize=8)
def _fit_profile(icc: bytes, channels: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The profile as one curve and a matrix, if that is all it is: many times faster, and exact in the shadows."""
    if channels == 4:
        return None

    def probe(colours: np.ndarray) -> np.ndarray:
        return _through_profile(colours[None].astype(np.float32), icc, srgb_profile(linear=True))[0].astype(float)

    steps = np.linspace(0, 1, CURVE_POINTS)
    curve = probe(steps[:, None].repeat(channels, 1))[:, 1]
    if channels == 1:
        return curve, np.eye(3)
    to_srgb = probe(np.eye(3)).T
    colours = np.indices((5, 5, 5)).reshape(3, -1).T / 4
    fits = np.allclose(np.interp(colours, steps, curve) @ to_srgb.T, probe(colours), atol=2e-3)
    return (curve, to_srgb) if fits else None


def srgb_profile(*, linear: bool) -> bytes:
    """The ICC profile of sRGB, or of its primaries without the curve."""
    import imagecodecs

    if not linear:
        return imagecodecs.cms_profile("srgb")
    primaries = [value for x, y in np.reshape(SRGB_PRIMARIES, (3, 2)) for value in (x, y, 1.0)]
    return imagecodecs.cms_profile("rgb", whitepoint=(*D65, 1.0), primaries=primaries, gamma=1.0)


def _through_profile(pixels: np.ndarray, icc: bytes, target: bytes) -> np.ndarray:
    """(H, W, 3) RGB in the `target` profile."""
    import imagecodecs

    space = PROFILE_SPACES[pixels.shape[2]].decode().strip().lower()
    pixels = np.ascontiguousarray(pixels[..., 0] if space == "gray" else pixels)
    return imagecodecs.cms_transform(
        pixels,
        icc,
        target,
        colorspace=space,
        outcolorspace="rgb",
        outdtype=np.float32 if pixels.dtype == np.float32 else np.uint16,
        intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        flags=imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION,
    )
