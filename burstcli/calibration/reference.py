"""Chooses the frame whose view is kept."""

from collections.abc import Sequence

import numpy as np

from burstcli.burst import SAME_EXPOSURE, PackedFrame, stated_gain
from burstcli.calibration.gains import STEP
from burstcli.calibration.noise import Noise
from burstcli.calibration.survey import Survey
from burstcli.registration.coarse import likeness, pull

MIDDLE_BONUS = 0.02  # of its fine detail: the middle frame wins a near tie, since the others have moved least from it
MOST_CHANGE = 0.2  # of its fine detail, that a frame is marked down by for what has moved since the middle one
CHANCE_ODDNESS = 0.04  # of a frame, that coarse noise alone can make odd
FAILED_SHARE = 0.6  # of the light of frames that state the same exposure
WIDE_STOPS = 4.5  # of a RAW bracket; the networks have seen up to 4
SHADOW_SHARE = 0.3  # a frame sees the scene if that quantile of it stands far enough over one sample's noise
RAW_SNR, PROCESSED_SNR = 3, 10  # a finished picture's darkest levels are off in colour as well
MOST_HIDDEN = 5e-4  # of the picture
LEAST_COVERED, MOST_COVERED = 0.002, 0.03  # likewise by a subject, which would fare worse in a JPEG's crushed shadows
MOTION_DOUBT = 0.25  # thumbnail pixels


def least_exposed(frames: Sequence[PackedFrame], gains: dict[int, float]) -> list[int]:
    """Within a third of a stop. One far darker than others that state its exposure (a flash failed) is passed over."""

    def failed(index: int) -> bool:
        peers = [i for i in gains if 1 / SAME_EXPOSURE < stated_gain(frames[i], frames[index]) < SAME_EXPOSURE]
        usual = np.median([gains[i] for i in peers])
        agreeing = [i for i in peers if FAILED_SHARE < gains[i] / usual < 1 / FAILED_SHARE]
        # Unless most agree, the metadata were copied from one frame of a bracket to all.
        return bool(gains[index] < FAILED_SHARE * usual) and 2 * len(agreeing) > len(peers)

    stated, most = all(frames[index].exposure for index in gains), max(gains.values())
    least = min(gain for index, gain in gains.items() if not (stated and gain < FAILED_SHARE * most and failed(index)))
    return [index for index, gain in gains.items() if least <= gain <= SAME_EXPOSURE * least]


def reaches(motion: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Where `motion` stays within a thumbnail, but for its own error."""
    y, x = np.indices(shape)
    places, middle = np.dstack([x, y, np.ones(shape)]) @ motion[:2].T, (np.array(shape[::-1]) - 1) / 2
    return (np.abs(places - middle) < middle + MOTION_DOUBT).all(-1)


def keeps_highlights(
    surveys: Sequence[Survey], motions: dict[int, np.ndarray], gains: dict[int, float], index: int
) -> bool:
    """Whether shorter exposures show what a frame clips. They may be framed otherwise, or a subject may cover it."""
    own, back = surveys[index], np.linalg.inv(motions[index])
    hidden, least = own.burnt > 0.5, 0.5 * own.colours.mean(-1) / gains[index]
    outside = hidden.copy()
    for other, gain in gains.items():
        if gain * SAME_EXPOSURE < gains[index]:
            motion = motions[other] @ back
            missed = ~reaches(motion, hidden.shape)
            outside &= missed
            hidden &= missed | (pull(surveys[other].colours.mean(-1), motion) < least * gain)
    covered = own.frame.processed and hidden.mean() - outside.mean() > LEAST_COVERED
    return bool(hidden.mean() <= (MOST_COVERED if covered else MOST_HIDDEN))


def leading_exposure(
    surveys: Sequence[Survey], motions: dict[int, np.ndarray], gains: dict[int, float], noise: Noise
) -> list[int]:
    """The frames that may lead: the least exposed, unless they hold little but noise.

    Such a reference would bend the picture to its noise, and be all there is of what moves. Longer exposures then lead,
    up to the median one, as long as their highlights can be had from the others.
    """
    frames = [survey.frame for survey in surveys]
    leading = least_exposed(frames, gains)
    if not frames[0].processed and max(gains.values()) < 2**WIDE_STOPS * gains[leading[0]]:
        return leading
    ranked = sorted(gains, key=gains.__getitem__)
    median = ranked[1 if frames[0].processed and len(ranked) == 2 else (len(ranked) - 1) // 2]
    shadows = float(np.quantile(surveys[median].colours.mean(-1), SHADOW_SHARE)) / gains[median]
    longest = SAME_EXPOSURE * gains[median]
    least_snr = PROCESSED_SNR if frames[0].processed else RAW_SNR
    while (level := shadows * gains[leading[0]]) < least_snr * noise.variance(level) ** 0.5:
        longer = {i: gain for i, gain in gains.items() if STEP * gains[leading[0]] < gain <= longest}
        step = least_exposed(frames, longer) if longer else []
        if not (safe := [index for index in step if keeps_highlights(surveys, motions, gains, index)]):
            break
        leading = safe
    return leading


def best_reference(
    surveys: Sequence[Survey],
    motions: dict[int, np.ndarray],
    anchor: int,
    signals: dict[int, float],
    oddness: dict[int, float],
) -> int:
    """The sharpest of the frames in `signals`. Where the scene changes, one near the middle is easier to merge into.

    `oddness` is the share of a frame that shows something else than most do.
    """
    alike = {i: likeness(surveys[anchor].detail, surveys[i].detail, motions[i]) for i in signals if i != anchor}
    closest = max(alike.values(), default=1)  # what noise alone allows
    unremarkable = min(oddness.values(), default=0) + CHANCE_ODDNESS

    def change(index: int) -> float:
        moved = max(closest - alike.get(index, closest), oddness.get(index, 0) - unremarkable)
        return min(moved, MOST_CHANGE) - MIDDLE_BONUS * (index == anchor)

    return max(signals, key=lambda index: signals[index] - change(index))
