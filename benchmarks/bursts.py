"""The benchmarks' scenes, bursts and score. Large bursts are one periodic megapixel, shot once and repeated."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from burstcli import Frame, Options, merge_frames
from burstcli.simulation import example, read_photo
from burstcli.simulation.drawn import draw_scene
from burstcli.simulation.shoot import BLACK_DN, WHITE_DN, Shoot, ShotBurst, shoot_burst
from burstcli.writing import write_mosaic_dng

SIDE, BORDER = 1000, 32
REPEATS = {1: (1, 1), 12: (3, 4), 48: (6, 8)}  # by megapixels
SEEDS, PHOTO_SIDE = range(3), 384  # of the collages that a score is averaged over
LIGHT = 0.8
INNER = np.s_[16:-16, 16:-16]  # the part of a small picture that is scored
CAMERA = replace(example.CAMERA, model="Benchmark")  # without colours, no polisher runs


def collage(photos: Sequence[Path], seed: int) -> np.ndarray:
    """Linear sRGB, twice `PHOTO_SIDE` a side."""
    chosen = np.random.default_rng(seed).choice(len(photos), 4)
    corners = (read_photo(photos[index])[:PHOTO_SIDE, :PHOTO_SIDE] for index in chosen)
    squares = [cv2.resize(corner, (PHOTO_SIDE, PHOTO_SIDE)) for corner in corners]
    return (np.vstack([np.hstack(squares[:2]), np.hstack(squares[2:])]) / np.float32(255)) ** 2.2


def in_camera(linear: np.ndarray) -> np.ndarray:
    """Linear sRGB in `CAMERA`'s colours."""
    return cv2.transform(linear, np.linalg.inv(CAMERA.sensor_to_srgb))


def merged(task: str, frames: list[Frame], quality: str, reference: int = 0) -> np.ndarray:
    return merge_frames(task, frames, Options(quality=quality, reference=reference, linear=True, bits=32)).pixels


def shaken(how: Shoot, smear_px: float) -> Shoot:
    """All frames but the reference move while exposed, by `smear_px` (sigma) along each axis."""
    smears = np.random.default_rng(how.seed).normal(0, smear_px, (how.frames - 1, 2))
    return replace(how, smears=((0, 0), *smears.tolist()))


def shoot_changing(scenes: Sequence[np.ndarray], how: Shoot) -> tuple[list[Frame], ShotBurst]:
    """A frame of each scene, along one camera path; and the first scene's burst, for its truth."""
    bursts = [shoot_burst(scene, how) for scene in scenes]
    return [burst.as_frames(CAMERA)[index] for index, burst in enumerate(bursts)], bursts[0]


def shoot(
    frames: int, layout: str = "RGGB", seed: int = 0, side: int = SIDE, smear_px: float = 0, sway_px: float = 0
) -> ShotBurst:
    """Indoor noise, and handheld shifts without roll, which would break the repetition."""
    drawings = [draw_scene(4 * seed + index, side // 2) for index in range(4)]
    scene = (np.vstack([np.hstack(drawings[:2]), np.hstack(drawings[2:])]) / 255) ** 2.2
    if layout != "rgb":
        scene = in_camera(scene)
    wrapped = np.pad(scene, ((BORDER, BORDER), (BORDER, BORDER), (0, 0)), "wrap")
    how = Shoot(frames, shift_px=20, roll_deg=0, shot=4e-3, read=5e-5, light=LIGHT, layout=layout, seed=seed)
    return shoot_burst(wrapped, replace(shaken(how, smear_px), sway_px=sway_px))


def fringed(image: np.ndarray, widest_px: float) -> np.ndarray:
    """RGB or an RGGB mosaic, with red drawn `widest_px` larger in the corners, and blue half as much smaller."""
    image, half_diagonal = image.copy(), np.hypot(*image.shape[:2]) / 2
    red, blue = (image[..., 0], image[..., 2]) if image.ndim == 3 else (image[0::2, 0::2], image[1::2, 1::2])
    for plane, share in ((red, 1), (blue, -0.5)):
        size = plane.shape[::-1]
        zoom = cv2.getRotationMatrix2D(np.divide(size, 2), 0, 1 + share * widest_px / half_diagonal)
        plane[:] = cv2.warpAffine(plane, zoom, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return image


def repeated(image: np.ndarray, megapixels: int) -> np.ndarray:
    return np.tile(image[BORDER:-BORDER, BORDER:-BORDER], (*REPEATS[megapixels], 1)[: image.ndim])


def write_frames(
    folder: Path, burst: ShotBurst, megapixels: int = 1, prefix: str = "", flicker: float = 0, fringes_px: float = 0
) -> None:
    """DNGs, with bands of depth `flicker` and colour fringes; or JPEGs for a full-colour burst."""
    folder.mkdir(exist_ok=True)
    for index, frame in enumerate(burst.as_frames()):
        path = folder / f"{prefix}{index:03}"
        if frame.layout == "rgb":
            coded = (burst.mosaics[index].clip(0) ** (1 / 2.2) * 255).round().astype(np.uint8)
            cv2.imwrite(f"{path}.jpg", repeated(coded[..., ::-1], megapixels))
        else:
            pixels = repeated(frame.pixels, megapixels)
            if fringes_px:
                pixels = fringed(pixels, fringes_px)
            if flicker:
                wave = flicker * np.sin(np.linspace(0, 40, len(pixels), dtype=np.float32)[:, None] + 2.4 * index)
                pixels = (pixels + (pixels - np.float32(BLACK_DN)) * wave).round().clip(0, WHITE_DN)
            write_mosaic_dng(path.with_suffix(".dng"), pixels, frame.layout, BLACK_DN, WHITE_DN, CAMERA, 0.01)


def developed_psnr(linear: np.ndarray, truth: np.ndarray) -> float:
    """Of linear sRGB against the camera's `truth`, after gamma 1/2.2."""
    ours, truth = ((x / LIGHT).clip(0, 1) ** (1 / 2.2) for x in (linear, cv2.transform(truth, CAMERA.sensor_to_srgb)))
    return float(-10 * np.log10(np.mean((ours - truth) ** 2)))


def psnr(linear: np.ndarray, burst: ShotBurst) -> float:
    """Over the first megapixel less its border."""
    inner = np.s_[BORDER : SIDE - BORDER, BORDER : SIDE - BORDER]
    return developed_psnr(linear[inner], repeated(burst.truth, 1)[inner])
