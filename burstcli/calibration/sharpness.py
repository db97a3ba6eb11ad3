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


def credited(
    edges: np.ndarray, noise: np.ndarray, common: np.ndarray, odd: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """A frame's `edges`, less what it has over the `common` ones without being sharper."""
    weight = np.where(np.isfinite(edges + common), weight, 0)
    own, usual_edges, floor = (np.nan_to_num(part) * weight for part in (edges, common, noise))
    # A passer-by brings detail of its own.
    shares = np.where(odd, min(usual_edges[odd].sum() / (own[odd].sum() + 1e-30), 1), 1)
    own = own * shares
    # A focus that has missed the subject finds detail behind it, and loses much of the usual.
    nearby = cv2.dilate(cv2.blur(own, (5, 5)), np.ones((3, 3), np.uint8))
    lost = np.maximum(cv2.blur(usual_edges, (5, 5)) - LEAST_LOSS * nearby, 0).sum()
    lost /= np.maximum(cv2.blur(usual_edges - floor, (5, 5)), 0).sum() + NOISE_DOUBT * floor.sum() + 1e-30
    if lost > MOST_LOST:
        most = usual_edges.sum() - (usual_edges - floor).sum() * lost / 2
        shares = shares * min(most / (own.sum() + 1e-30), 1)
    return edges * shares


def fine_detail(
    anchor: Survey,
    surveys: Sequence[Survey],
    motions: dict[int, np.ndarray],
    gains: dict[int, np.ndarray],
    odd: dict[int, np.ndarray],
) -> dict[int, Detail]:
    """`odd` is from `odd_places`."""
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
        if shared.mean() < LEAST_SHARED:  # too little to judge by
            edges, noise, gain, shared = anchor.edges, anchor.edge_noise, 1.0, np.isfinite(anchor.edges)
        elif index in odd:
            edges = credited(edges, noise, common * gain**2, odd[index], weight * shared)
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
