"""Takes out the bands that flickering lamps leave under a rolling shutter.

A frame shows the scene times 1 + share * wave. The wave runs down the sensor's rows, with one frequency and another
phase in every frame. The share is how much of the light flickers at each place of the scene: none, in a window.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from burstcli.burst import stated_gain
from burstcli.calibration.flicker.evening import even_out
from burstcli.calibration.flicker.finding import LEAST_FRAMES, find_frequency
from burstcli.calibration.flicker.fitting import fit_bands
from burstcli.calibration.flicker.views import overlay
from burstcli.calibration.screening import cut_short
from burstcli.calibration.survey import Survey
from burstcli.parallel import frame_workers, threaded_map

WITNESSES = (0, 1, 3, 6, 8, 12, 15, 17)  # the frames that are searched, spaced so that no frame rate hides the bands


def remove_bands(surveys: Sequence[Survey], clip_level: float) -> bool:
    """From frames of one exposure."""
    spacing, anchor = min(1, (len(surveys) - 1) / WITNESSES[-1]), surveys[len(surveys) // 2]
    start = max(0, len(surveys) - 1 - WITNESSES[-1]) // 2
    witnesses = dict.fromkeys(surveys[start + round(place * spacing)] for place in WITNESSES)
    frequency = find_frequency(overlay(list(witnesses), anchor))
    if frequency is None or len(views := overlay(surveys, anchor)) < LEAST_FRAMES:
        return False
    bands = fit_bands(views, frequency)
    list(threaded_map(lambda n: even_out(views[n], bands, n, clip_level), range(len(views)), frame_workers()))
    return True


def remove_flicker(surveys: Sequence[Survey], clip_level: float) -> bool:
    """In place, from the surveyed frames. Returns whether there was any.

    How deep the bands are depends on the exposure, so each of a bracket's is taken alone.
    """
    by_stop: dict[int, list[Survey]] = defaultdict(list)
    frames = [survey.frame for survey in surveys]
    damaged = cut_short(frames, range(len(frames)))  # evened out, their zeros would no longer give them away
    for index, survey in enumerate(surveys):
        if index not in damaged:
            by_stop[round(math.log2(stated_gain(survey.frame, frames[len(frames) // 2])))].append(survey)
    return sum(remove_bands(group, clip_level) for group in by_stop.values() if len(group) >= LEAST_FRAMES) > 0
