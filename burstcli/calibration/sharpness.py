"""How much fine detail each frame shows, and which ones are too blurred to use."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from burstcli.calibration.changes import usual
from burstcli.calibration.survey import Survey
from burstcli.registration.coarse import pull

BLURRED_SHARE = 0.25  # of the sharpest frame's fine detail
NOISE_DOUBT = 0.3  # of its variance
RIM_SHARE = 0.2  # of a light, that the darkness beside it counts as having
LEAST_LOSS, MOST_LOST = 1.3, 0.2  # a factor in one place; and a share of the usual frame's detail
LEAST_SHARED = 0.1  # of the frame, to compare sharpness


class Detail(NamedTuple):
    """Energies of fine detail in the part that a frame and the anchor both show, over all that the anchor has there."""

    signal: float
    noise: float
    anchors: float  # the anchor's own, as far as it is surely no noise


def lost_share(edges: np.ndarray, noise: np.ndarray, common: np.ndarray, weight: np.ndarray) -> float:
    """Of the usual frame's detail, that `edges` has nowhere nearby."""
    weight = np.where(np.isfinite(edges + common), weight, 0)
    own, usual_edges, floor = (cv2.blur(np.nan_to_num(part) * weight, (5, 5)) for part in (edges, common, noise))
    lost = np.maximum(usual_edges - LEAST_LOSS * cv2.dilate(own, np.ones((3, 3), np.uint8)), 0)
    return float(lost.sum() / (np.maximum(usual_edges - floor, 0).sum() + NOISE_DOUBT * floor.sum() + 1e-30))


def fine_detail(
    anchor: Survey,
    surveys: Sequence[Survey],
    motions: dict[int, np.ndarray],
    gains: dict[int, np.ndarray],
    odd: dict[int, np.ndarray],
) -> dict[int, Detail]:
    """In its `odd` places, a frame is credited with no more than the usual one: a passer-by makes it no sharper.

    Nor is it sharper for what it gains by losing much of the usual detail: its focus has missed the subject.
    """
    own, details = np.maximum(anchor.colours.mean(-1), 0), {}
    common = usual(lambda i: pull(surveys[i].edges, motions[i]) / gains[i][1] ** 2, list(odd)) if odd else anchor.edges
    for index, motion in motions.items():
        other, gain = surveys[index], float(gains[index][1])
        edges, noise = pull(other.edges, motion), pull(other.edge_noise, motion)
        # A light counts for less in both frames, wherever it has moved to.
        light = np.fmax(own, pull(other.colours.mean(-1), motion) / gain)
        light = np.maximum(light, RIM_SHARE * cv2.dilate(light, np.ones((3, 3), np.uint8)))
        weight = 1 / (light + 0.3 * own.mean() + 1e-9)
        shared = np.isfinite(edges + anchor.edges)
        there = shared & np.isfinite(common) & odd.get(index, False)
        edges[there] *= min(gain**2 * (weight[there] @ common[there]) / (weight[there] @ edges[there] + 1e-30), 1)
        if shared.mean() < LEAST_SHARED:  # too little to judge by
            edges, noise, gain, shared = anchor.edges, anchor.edge_noise, 1.0, np.isfinite(anchor.edges)
        if index in odd and (lost := lost_share(edges / gain**2, noise / gain**2, common, weight * shared)) > MOST_LOST:
            known = shared & np.isfinite(common)
            most = (
                gain**2 * (weight[known] @ common[known]) * (1 - lost / 2) + (weight[known] @ noise[known]) * lost / 2
            )
            edges = edges * min(most / (weight[known] @ edges[known] + 1e-30), 1)
        parts = (edges - noise) / gain**2, noise / gain**2, anchor.edges - (1 + NOISE_DOUBT) * anchor.edge_noise
        unit = float(weight[shared] @ anchor.edges[shared]) + 1e-30
        details[index] = Detail(*(float(weight[shared] @ part[shared]) / unit for part in parts))
    return details


def blurred(details: dict[int, Detail], stops: dict[int, float], anchor: Detail) -> list[int]:
    """A frame is only called sharp or blurred by more than an error in the noise could explain."""

    def least(index: int) -> float:
        # Far darker frames may hold little but noise, which passes for detail.
        below = max((stops[i] for i in details if stops[i] < stops[index] - 0.5), default=-np.inf)
        rivals = (details[i] for i in details if stops[i] > below - 0.5)
        sharpest = max(0, *(rival.signal - NOISE_DOUBT * rival.noise for rival in rivals))
        # A long exposure is judged by its shadows, where most of what the anchor shows may be noise.
        return BLURRED_SHARE * sharpest * min(max(details[index].anchors, 0) / max(anchor.anchors, 1e-9), 1)

    return [index for index, own in details.items() if max(own.signal, 0) + NOISE_DOUBT * own.noise < least(index)]
