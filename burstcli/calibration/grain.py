"""The noise of frames that a camera has developed, from how they differ once registered.

A sensor's noise is the least that any flat block shows. Theirs is far more: a tone curve squeezes it in the highlights,
the colour matrix multiplies it in red and blue, and noise reduction takes most from flat areas and fine frequencies.
The networks would take the rest for detail, or for motion. So the usual block counts, by its coarse frequencies.
"""

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.blocks import BLOCK, COARSE, FREQUENCY, spectra
from burstcli.calibration.noise import Noise

GRAIN_WEIGHT = 2.2  # under a cell's 4 pixels, since the networks expect some grain, and much of it is colour alone
MOST_SURPLUS = 2.5  # over the usual noise, that any one block counts for
TEXTURE_WEIGHT, DRIFT_WEIGHT = 4, 0.67  # as signs that a block differs by moving
FEW_BLOCKS = 0.05  # a share of them that earns half the belief
MOST_SHOT = 1.5e-3  # at ISO 100 or under: twice that of the noisiest phone measured
CROSSTALK = 0.25  # the weakest channel of a strong colour has the noise of this share of the strongest
SHADOW_SHARE, SHADOW_LEVEL = 0.1, 0.1  # without such shadows, a tone curve's shoulder passes for read noise
USUAL_KNEE = 5e-4  # read noise over shot noise, in cameras' finished pictures


def block_powers(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each (colours, blocks): the coarse power of the frames' differences, and what motion may have added to it."""
    apart = (cells[1:] - cells[0]) / 2**0.5
    grain, power = spectra(apart), spectra(cells.mean(0))
    beyond_slopes = FREQUENCY > 1  # a slope that has moved shows as drift
    texture = power[..., beyond_slopes].mean(-1) - np.median(grain[..., beyond_slopes].mean(-1), 0) / len(cells)
    drift = np.mean(apart.mean((1, 3)) ** 2, 0) * BLOCK**2
    return np.median(grain[..., COARSE].mean(-1), 0), TEXTURE_WEIGHT * texture.clip(0) + DRIFT_WEIGHT * drift


def usual(grain: np.ndarray, doubt: np.ndarray) -> tuple[float, float]:
    """A mean of the blocks' `grain`, and the share of them that it rests on: those whose `doubt` is under it."""
    found = float(np.median(grain))
    for _ in range(6):
        weights = 1 / (1 + (doubt / (found + 1e-3)) ** 2)
        found = float(np.average(np.minimum(grain, MOST_SURPLUS * found), weights=weights))
    return found, float(weights.mean())


def with_usual_grain(least: Noise, by_plane: np.ndarray, reference: PackedFrame) -> Noise:
    """Raises the flattest blocks' noise. `by_plane` is (T, P, blocks, BLOCK^2), of blocks that every frame shows."""
    cells = by_plane.reshape(len(by_plane), -1, 4, *by_plane.shape[2:]).mean(2, dtype=float)
    level = cells.mean((0, 3))
    typical = float(np.median(level))
    if reference.camera.rendered and np.quantile(level.mean(0), SHADOW_SHARE) > SHADOW_LEVEL:
        least = Noise(1, USUAL_KNEE).times(float(least.variance(typical)) / typical)
    variance = least.variance(np.maximum(level, CROSSTALK * level.max(0)))
    grain, doubt = ((part / variance).mean(0) for part in block_powers(cells))
    found, share = usual(grain, doubt)
    noise = least.times(1 + max(GRAIN_WEIGHT * found - 1, 0) * share / (share + FEW_BLOCKS))
    if share < 2 * FEW_BLOCKS and reference.iso:  # nothing is flat, so leaves in wind may have passed for noise
        most = MOST_SHOT * max(reference.iso / 100, 1) * typical
        return noise.times(min(most / float(noise.variance(typical)), 1))
    return noise
