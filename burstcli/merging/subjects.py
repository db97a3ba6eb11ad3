"""The checks that keep moving subjects from spoiling a picture, each set by what is usual in its burst."""

from collections.abc import Callable, Sequence

import numpy as np

from burstcli.burst import PackedFrame
from burstcli.calibration.noise import Noise
from burstcli.merging.clipping import fill_reference, settle_clipping
from burstcli.merging.ghosts import Deghosting
from burstcli.merging.smears import Unsmearing
from burstcli.merging.tiling import GRID, split
from burstcli.registration.flow import Flow
from burstcli.registration.sampling import Samples, gather

Check = Callable[[Samples], None]  # lowers `valid` in place

PROBES, PROBE_SIDE = 24, 40
MOST_PROBED = 2400  # probes times frames, which bounds their memory


def subject_checks(frames: Sequence[PackedFrame], flow: Flow, noises: np.ndarray, clip_level: float) -> list[Check]:
    """`noises` is (T, 2)."""
    if len(frames) < 2:
        return []
    parts, by_frame = split(frames[0].whole.on_grid(GRID), PROBE_SIDE), [Noise(*noise) for noise in noises]
    chosen = np.unique(np.linspace(0, len(parts) - 1, min(PROBES, 1 + MOST_PROBED // len(frames)), dtype=int))
    probes = [gather(frames, flow, parts[index], smooth=True) for index in chosen]
    for samples, index in zip(probes, chosen, strict=True):
        settle_clipping(samples, frames, clip_level)
        fill_reference(samples, frames, clip_level, flow, parts[index], (False, False))
    # Ghosts go first: what is hidden would pass for smeared.
    return [Deghosting.of(probes, frames[0], by_frame).weigh, Unsmearing.of(probes, by_frame).weigh]
