"""Bursts from a tripod: stars that turn about a pole, seen through a wide lens with distortion, over a still land."""

from typing import NamedTuple

import cv2
import numpy as np
from bursts import scene

from burstcli import Frame
from burstcli.simulation.shoot import BLACK_DN, WHITE_DN

SHOT, READ = 5e-4, 1e-6
SKY = np.array([0.0015, 0.003, 0.003], np.float32)


class Night(NamedTuple):
    frames: list[Frame]  # in the order of shooting
    truth: np.ndarray  # (H, W, 3) the middle frame without noise
    sky: np.ndarray  # (H, W) bool
    places: np.ndarray  # (T, stars) x + iy in sensor pixels


def star_places(rays, pole, angle, size):
    turned = rays @ cv2.Rodrigues(np.array(pole, float) / np.linalg.norm(pole) * angle)[0].T
    flat = (turned[:, 0] + 1j * turned[:, 1]) / turned[:, 2]
    return flat * (1 - 0.04 * abs(flat) ** 2) * size[1] * 0.6 + complex(*size[::-1]) / 2


def drawn_stars(places, lights, size, blur_px):
    picture, near = np.zeros((size[0] + 16, size[1] + 16, 3), np.float32), np.arange(-4, 5)
    shown = (places.real > -4) & (places.real < size[1] + 3) & (places.imag > -4) & (places.imag < size[0] + 3)
    (x, wx), (y, wy) = (
        (
            at.round().astype(int)[:, None] + near + 8,
            np.exp(-((near - (at - at.round())[:, None]) ** 2) / 2 / blur_px**2),
        )
        for at in (places[shown].real, places[shown].imag)
    )
    np.add.at(picture, (y[:, :, None], x[:, None]), np.einsum("ny,nx,nc->nyxc", wy, wx, lights[shown]))
    return picture[8:-8, 8:-8]


def night(
    size=(384, 512), count=7, drift_px=4.0, horizon=0.7, land=0.02, stars=600, pole=(0.3, -1, 0.5), seed=0, blur_px=0.9
):
    """`drift_px` is by frame, at most, in the middle; `horizon` is the share of the height that is sky."""
    rng, (height, width) = np.random.default_rng(seed), size
    rays = np.column_stack([rng.uniform(-1, 1, (stars, 2)) * (1.1, 1.1 * height / width), np.ones(stars)])
    lights = 0.003 * rng.uniform(0, 1, (stars, 1)) ** -0.9 * rng.uniform(0.7, 1, (stars, 3))
    angles = (np.arange(count) - count // 2) * drift_px / (0.6 * width)
    places = np.array([star_places(rays, pole, angle, size) for angle in angles])

    y, x = np.mgrid[:height, :width]
    trees = 40 * np.maximum(np.sin(x / 7) * np.sin(x / 90) - 0.5, 0)
    sky = y < horizon * height + 20 * np.sin(x / 60) - trees
    share = cv2.GaussianBlur(sky.astype(np.float32), (0, 0), 0.7)[..., None]
    ground, glow = land * cv2.GaussianBlur(scene(seed, size), (0, 0), 0.7), SKY * (1 + (y / height) ** 2)[..., None]
    views = [share * (glow + drawn_stars(at, lights, size, blur_px)) + (1 - share) * ground for at in places]

    def expose(index):
        mosaic = np.take_along_axis(views[index], (y % 2 + x % 2)[..., None], 2)[..., 0]
        noisy = rng.poisson(mosaic / SHOT) * SHOT + rng.normal(0, READ**0.5, size)
        counts = (noisy * (WHITE_DN - BLACK_DN) + BLACK_DN).round().clip(0, WHITE_DN).astype(np.uint16)
        return Frame(f"frame_{index:02}", counts, "RGGB", np.full((2, 2), BLACK_DN, np.float32), WHITE_DN)

    return Night([expose(index) for index in range(count)], views[count // 2].clip(0, 1), sky, places)
