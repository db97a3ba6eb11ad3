"""Each frame's wave and the scene's share of flickering light, fitted to the thumbnails in turn."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.calibration.flicker.finding import HIGHEST_FREQUENCY
from burstcli.calibration.flicker.views import View
from burstcli.registration.coarse import pull

HARMONICS, ROUNDS = 5, 4
# Standard deviations: of an amplitude before it is fitted, and after, over the typical one's.
USUAL_AMPLITUDE, AMPLITUDE_DOUBT = 0.3, 0.03
MISFIT_DISTRUST = 10  # few frames can fit a circle by chance
FIRST_DOUBT, LIGHT_DOUBT = 0.2, 0.003  # of a thumbnail's light, until the bands are known and from then on
SHARE_SIGMAS, SHARE_DOUBT = (12, 3, 0.8), 0.15  # the share is refined on these scales, by about this much on each
LARGEST_SHARE = 3


class Bands(NamedTuple):
    frequencies: np.ndarray  # (K,) in cycles a thumbnail row
    amplitudes: np.ndarray  # (T, 2 K, 3) of `View.sinusoids`, by colour
    gains: np.ndarray  # (T, 3) each frame's exposure, over that of `scene`
    share: np.ndarray  # (h, w, 3) over the scene; typically 1
    scene: np.ndarray  # (h, w, 3) without bands; 0 where every frame is clipped


def centred(amplitudes: np.ndarray) -> np.ndarray:
    """(T, 2 K, 3), with the bands that all frames have in common, which no difference between them can show.

    Every frame has the same wave at another phase, so the amplitudes lie on a circle, whose centre is no band at all.
    """
    waves = amplitudes[:, ::2] - 1j * amplitudes[:, 1::2]
    waves -= waves.mean(0)
    points = waves[:, 0].mean(-1)
    points /= np.abs(points).mean() + 1e-9
    design, squares = np.stack([points.real, points.imag], 1), np.abs(points) ** 2 / 2
    misfit = squares - squares.mean() - design @ np.linalg.lstsq(design, squares)[0]
    damping = MISFIT_DISTRUST * misfit @ misfit / (len(points) - 3) + AMPLITUDE_DOUBT**2
    centre = complex(*np.linalg.solve(design.T @ design + damping * np.eye(2), design.T @ squares))

    turns = np.exp(1j * np.angle(points - centre)[:, None] * np.arange(1, waves.shape[1] + 1))[..., None]
    apart = turns - turns.mean(0)
    waveform = (apart.conj() * waves).sum(0) / (np.square(np.abs(apart)).sum(0) + damping)
    waves += waveform * turns.mean(0)
    return np.stack([waves.real, -waves.imag], 2).reshape(amplitudes.shape)


def fit_wave(view: View, basis: np.ndarray, scene: np.ndarray, share: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(2 K + 1, 3): one frame's amplitudes, and last its gain less 1. All but `basis` (h, 2 K) are over the scene."""
    flickering, steady, variance = (pull(each, np.linalg.inv(view.motion)) for each in (scene * share, scene, variance))
    parts = np.array([flickering, steady, view.survey.colours - steady]) / np.sqrt(variance)
    parts = np.where(np.isfinite(parts) & (view.survey.burnt == 0)[..., None], parts, 0).transpose(3, 1, 0, 2)
    by_row = parts[:, :, :2] @ parts.mT  # (3, h, 2, 3)
    design = np.zeros((len(basis), 2, basis.shape[1] + 1))
    design[:, 0, :-1], design[:, 1, -1] = basis, 1
    normal = (design.mT @ by_row[..., :2] @ design).sum(1) + np.eye(design.shape[2]) / USUAL_AMPLITUDE**2
    return np.linalg.solve(normal, (design.mT @ by_row[..., 2:]).sum(1))[..., 0].T


def smooth_ratio(pulled: np.ndarray, power: np.ndarray) -> np.ndarray:
    """`pulled / power`, and its neighbours' where `power`, a precision, is low."""
    ratio = np.ones_like(power)
    for sigma in SHARE_SIGMAS:
        prior = 1 / (4 * np.pi * sigma**2 * SHARE_DOUBT**2)
        above, below = (cv2.GaussianBlur(each, (0, 0), sigma) for each in (pulled, power))
        ratio = (above + prior * ratio) / (below + prior)
    return ratio


def fit_bands(views: Sequence[View], frequency: float) -> Bands:
    frequencies = frequency * np.arange(1, min(HARMONICS, int(HIGHEST_FREQUENCY / frequency)) + 1)
    light, known = np.array([view.light for view in views]), np.array([view.known for view in views])
    _, height, width, _ = light.shape
    count = known.sum(0, np.float32).clip(min=1)
    bases = np.array([view.sinusoids(np.arange(height), frequencies) for view in views])
    bases *= np.sinc(frequencies).repeat(2)  # a thumbnail's row is a mean, which weakens fine bands
    waves, gains, share = np.zeros_like(light), np.ones_like(light[:, :1, :1]), np.ones_like(light[0])

    def unlit() -> tuple[np.ndarray, np.ndarray]:
        """The scene, and what it leaves unexplained in each frame."""
        lighting = known * (gains + share * waves)
        scene = light.sum(0) / lighting.sum(0).clip(min=0.1)
        return scene, light - scene * lighting

    scene, left = unlit()
    for doubt in (FIRST_DOUBT, *[LIGHT_DOUBT] * (ROUNDS - 1)):
        # Where something moves, much is left, and so it counts for little.
        least = doubt * (np.abs(scene) + 0.1 * np.abs(scene).mean())
        variance = cv2.GaussianBlur(np.square(left).sum(0) / (count - 1).clip(min=1), (0, 0), 0.7) + least**2
        compared = np.where(count > len(views) / 2, variance, np.nan)
        fits = np.array([fit_wave(*each, scene, share, compared) for each in zip(views, bases, strict=True)])
        amplitudes = centred(fits[:, :-1])
        gains[:, 0, 0] = 1 + fits[:, -1]
        for view, rows, wave in zip(views, bases @ amplitudes, waves, strict=True):
            wave[:] = view.to_scene(rows.astype(np.float32)[:, None].repeat(width, 1))

        scene, left = unlit()
        apart = known * scene * (waves - (known * waves).sum(0) / count)
        power = np.square(apart).sum(0) / variance
        share = smooth_ratio((apart * left).sum(0) / variance + share * power, power).clip(0, LARGEST_SHARE)
        scene, left = unlit()
    return Bands(frequencies, amplitudes, gains[:, 0, 0], share, scene)
