"""How much a finished picture's detail changes from frame to frame, beyond its noise.

Demosaicing, noise reduction, sharpening and compression draw the same detail differently each time, by an amount that
grows with the detail. The networks would take that for motion, and keep the reference alone wherever there is texture.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.burst import block_mean, grey_image
from burstcli.calibration.blocks import BLOCK
from burstcli.calibration.noise import Noise
from burstcli.registration.sampling import Samples

DETAIL_PX, NEARBY_PX = 2.0, 3.0  # Gaussian sigmas, in sensor pixels
CLEAR_DETAIL, FEWEST_BLOCKS = 2, 30  # times the noise's variance; and so many blocks must have it
NOISE_IN_GREY = 0.5
STILL_SHARE = 0.1  # of those blocks; the rest may have moved
ALIASING = 0.02  # of the detail's power: the networks expect that much
MOST_CHANGE = 0.4  # of a place's own light, or the dark beside a lamp would let in frames that draw stripes there
WEIGHT, MOST = 6, 0.35  # the usual block differs far more than the stillest; beyond the most, leaves would blur


def detail_by_block(grey: np.ndarray, side: int) -> np.ndarray:
    """By block of `side` pixels."""
    return block_mean(cv2.pow(grey - cv2.GaussianBlur(grey, (0, 0), DETAIL_PX), 2), side)


def registered_grey(planes: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """More exactly than `Samples.smooth`, whose own error grows with the detail."""
    x, y = 2 * phase.repeat(2, 1).repeat(2, 2)
    how = cv2.INTER_LANCZOS4 | cv2.WARP_RELATIVE_MAP
    return cv2.remap(grey_image(planes), x, y, how, borderMode=cv2.BORDER_REFLECT)


def compare_blocks(probe: Samples) -> np.ndarray:
    """(3, blocks): the first frame's light and detail, and what the others usually differ from it by."""
    first, *others = map(registered_grey, probe.nearest, probe.phase)
    side = 2 * BLOCK
    apart = np.median([block_mean((other - first) ** 2 / 2, side) for other in others], 0)
    return np.reshape([block_mean(first, side), detail_by_block(first, side), apart], (3, -1))


def measure_scatter(probes: Sequence[Samples], noise: Noise) -> float:
    """The share of the detail's power by which frames may differ and still agree."""
    if not probes:
        return 0.0
    light, detail, apart = np.hstack([compare_blocks(probe) for probe in probes])
    clear = detail > CLEAR_DETAIL * noise.variance(light)
    if clear.sum() < FEWEST_BLOCKS:
        return 0.0
    shares = (apart - NOISE_IN_GREY * noise.variance(light))[clear] / detail[clear]
    return float(np.clip(WEIGHT * (np.quantile(shares, STILL_SHARE) - ALIASING), 0, MOST))


def scatter_map(samples: Samples, share: float) -> np.ndarray:
    """The variance that this `share` gives, at the size of `samples.valid[0]`."""
    grey, side = grey_image(samples.nearest[0]), 2 * samples.block
    nearby = cv2.GaussianBlur(detail_by_block(grey, side), (0, 0), NEARBY_PX / side)
    return np.minimum(share * nearby, (MOST_CHANGE * block_mean(grey, side)) ** 2)[None]
