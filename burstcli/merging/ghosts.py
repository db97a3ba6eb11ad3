"""Makes a frame count for less where it shows something else than the reference: a subject passed, or was not followed.

The networks have learnt from rigid subjects, and judge each frame alone in small windows. They let through what is
faint, or hardly stronger than noise. All frames together show plainly where a scene is restless, and there a slight
difference is enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.burst import PLANE_COLOURS, SAME_EXPOSURE, PackedFrame, block_mean
from burstcli.calibration.noise import Noise
from burstcli.merging.tiling import GRID
from burstcli.registration.sampling import Samples

BLOCK = 2  # packed pixels
NEAR, WIDE, BROAD = 1.5, 3, 8  # Gaussian sigmas, in blocks
WHITE_DETAIL = 0.74  # the share of white noise that passes for detail
TEXTURE_LEAK = 0.35  # of the detail's power, which aliases differently in each frame
LIGHT_CHANGE, MOST_SHADING = 0.02, 0.1  # shares of the light that are no ghost: in any colour; broadly and in all alike
CLEAN_LIGHT = 0.005  # of its power: in less noise than this the networks judge well enough
RESTLESS = 1.4  # the frames' mean wide surprise, from which any of them is doubted
# For the fine surprise and the wide one: what costs nothing, and the cost of the rest.
FREE, DISTRUST = np.array([(0.9, 0.4), (4.5, 0.25)], np.float32)[..., None, None]
USUAL_SHARE, USUAL_OF_NOISE = 0.35, (1.05, 0.3)  # a quantile of them, and what a still scene has there
USUAL_SPREAD = 1.25  # over the calmest frame's; what differs more everywhere has moved more
RENDERED_MOTTLE = 8  # a camera's noise reduction leaves wide, coloured patches, which are no ghosts
FITTED_FRAMES = 8  # in a longer burst more frames repeat the same ghost, so each is doubted more


def pooled(values: np.ndarray, sigma: float) -> np.ndarray:
    """Wide means fade toward the edges, where mirrored noise would count twice."""
    return cv2.GaussianBlur(
        values, (0, 0), sigma, borderType=cv2.BORDER_DEFAULT if sigma < WIDE else cv2.BORDER_CONSTANT
    )


class Surprises(NamedTuple):
    """By block, each other frame's squared difference from the first. Noise alone gives about 1."""

    found: np.ndarray  # (T - 1, 2, h, w): in the brightness of single cells, and in the mean colours of about 30 pixels
    stakes: np.ndarray  # (T - 1, h, w): high where noise hides much, and for a frame that outweighs the first


def usual_offsets(probes: Sequence[Samples]) -> np.ndarray:
    """(T,): each frame's black level over the first's, as drift and glare change it."""

    def by_block(frames: np.ndarray) -> np.ndarray:
        return np.array([block_mean(planes.mean(0), GRID).ravel() for planes in frames])

    greys, shown = np.hstack([by_block(p.smooth) for p in probes]), np.hstack([by_block(p.valid) for p in probes])
    return np.ma.median(np.ma.array(greys - greys[0], mask=shown < 1), 1).filled(0)


def surprises(samples: Samples, first_frame: PackedFrame, noises: Sequence[Noise], offsets: np.ndarray) -> Surprises:
    colours = PLANE_COLOURS[first_frame.kind].ravel()
    groups = [np.flatnonzero(colours == colour) for colour in np.unique(colours)]
    counts = np.array([len(group) for group in groups], np.float32)[:, None, None]

    def means(planes: np.ndarray, sigma: float) -> np.ndarray:
        blocks = np.stack([block_mean(plane, BLOCK) for plane in planes])
        return np.stack([pooled(blocks[group].mean(0), sigma) for group in groups])

    def overall(by_colour: np.ndarray) -> np.ndarray:
        return (by_colour * counts).sum(0) / len(colours)

    reference = samples.smooth[0]
    light = means(reference, NEAR)
    first = noises[0].variance(light)
    wide_light = means(reference, WIDE).clip(0) + np.sqrt(first)  # shadows vary most
    broad_light = pooled(overall(wide_light), BROAD)

    def fine(apart: np.ndarray, phase: np.ndarray, variance: np.ndarray) -> np.ndarray:
        kept = block_mean(np.prod(1 - 2 * np.abs(phase) + 2 * phase**2, 0), BLOCK)  # of the variance, by interpolation
        return pooled(block_mean(apart.mean(0) ** 2, BLOCK) * len(colours) / overall(first + kept * variance), NEAR)

    def wide(apart: np.ndarray, variance: np.ndarray) -> np.ndarray:
        tint = means(apart, WIDE)
        shading = (pooled(overall(tint), BROAD) / broad_light).clip(-MOST_SHADING, MOST_SHADING)
        power = np.maximum((tint - shading * wide_light) ** 2 - (LIGHT_CHANGE * wide_light) ** 2, 0)
        return np.mean(power * counts / (first + variance), 0) * (4 * np.pi * (BLOCK * WIDE) ** 2)

    edges = np.stack([plane - cv2.GaussianBlur(plane, (5, 5), 0) for plane in reference]) ** 2
    detail = np.maximum(overall(means(edges, NEAR) - WHITE_DETAIL * first), 0)
    found = np.empty((len(noises) - 1, 2, *detail.shape), np.float32)
    stakes, plain_to_see = np.empty_like(found[:, 0]), detail + CLEAN_LIGHT * np.mean(light**2, 0)
    for index in range(1, len(noises)):
        apart = (samples.smooth[index] - reference - offsets[index]) * np.sign(samples.valid[index])
        variance = noises[index].variance(light)
        # A tone curve that is left makes a bracket's finished pictures disagree, and the longer ones are the better.
        both = overall(np.minimum(first, variance) if first_frame.processed else (first + variance) / 2)
        found[index - 1] = fine(apart, samples.phase[index], variance), wide(apart, variance)
        found[index - 1] -= TEXTURE_LEAK * detail / both
        stakes[index - 1] = both / (both + plain_to_see) * both / overall(variance)
    return Surprises(found, stakes)


@dataclass(frozen=True, eq=False)
class Deghosting:
    first_frame: PackedFrame
    noises: Sequence[Noise]
    offsets: np.ndarray
    tolerances: np.ndarray  # (T - 1, 2, 1, 1) over 1 where a frame differs everywhere, as under banding or compression

    @classmethod
    def of(cls, probes: Sequence[Samples], first_frame: PackedFrame, noises: Sequence[Noise]) -> "Deghosting":
        offsets = usual_offsets(probes)
        found = [surprises(part, first_frame, noises, offsets).found.reshape(len(noises) - 1, 2, -1) for part in probes]
        usual = np.quantile(np.dstack(found), USUAL_SHARE, 2) / USUAL_OF_NOISE
        usual = np.minimum(usual, USUAL_SPREAD * usual.min(0))
        usual = np.maximum(usual, 1)
        if first_frame.camera.rendered:  # a bracket's longer exposures weigh too much to be let off
            usual[[noise.shot * SAME_EXPOSURE > noises[0].shot for noise in noises[1:]], 1] *= RENDERED_MOTTLE
        return cls(first_frame, noises, offsets, usual.astype(np.float32)[..., None, None])

    def weigh(self, samples: Samples) -> None:
        """In place."""
        found, stakes = surprises(samples, self.first_frame, self.noises, self.offsets)
        found /= self.tolerances
        restless = np.maximum(pooled(found[:, 1].mean(0), 2) - RESTLESS, 0)
        losses = (DISTRUST * np.maximum(found - FREE, 0)).sum(1) * (stakes * restless / (1 + restless))
        losses *= max(1, len(self.noises) / FITTED_FRAMES)
        for valid, loss in zip(samples.valid[1:, 0], losses, strict=True):
            valid *= cv2.resize(1 / (1 + loss), valid.shape[::-1])
