"""The thumbnails of a burst, laid over each other in a way that bands cannot mislead."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from burstcli.calibration.survey import Survey
from burstcli.parallel import threaded_map
from burstcli.registration.coarse import Match, likeness, match, pull

BAND_LENGTH = 15  # thumbnail pixels; matching ignores what runs further than this along a row
CHANCE_LIKENESS = 0.2
LEAST_LIKENESS = 0.4  # of the typical frame's; under it, a frame shows something else
TRIAL_ROWS, MUST_FALL_TO = 4, 0.85  # a match that is moved this far must keep at most this share of its likeness


@dataclass(frozen=True, eq=False)
class View:
    """One frame's thumbnail, and where it has the scene."""

    survey: Survey
    motion: np.ndarray  # (3, 3) from the scene to the thumbnail

    def to_scene(self, image: np.ndarray) -> np.ndarray:
        return np.nan_to_num(pull(image, self.motion))

    @cached_property
    def known(self) -> np.ndarray:
        """(h, w, 1) flags over the scene: the frame shows it, and is not clipped there."""
        return (pull(self.survey.burnt, self.motion) == 0)[..., None]

    @cached_property
    def light(self) -> np.ndarray:
        """(h, w, 3) over the scene; 0 where it is not known."""
        return self.to_scene(self.survey.colours) * self.known

    @cached_property
    def texture(self) -> np.ndarray:
        """(h, w) `along_rows`, over the scene."""
        return self.to_scene(along_rows(self.survey))

    def sinusoids(self, rows: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """At the thumbnail's `rows`, with their phases counted in the scene, so that all frames' compare."""
        height, width = self.survey.burnt.shape
        return sinusoids(rows - self.motion[1] @ (width / 2, height / 2, 1) + height / 2, frequencies)


def sinusoids(rows: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(rows, 2 frequencies): each one's cosine and sine. Frequencies are in cycles a row."""
    angles = (2 * np.pi * rows[:, None] * frequencies).astype(np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], -1).reshape(len(rows), -1)


def along_rows(survey: Survey) -> np.ndarray:
    """Detail that stays the same when a row is made brighter."""
    light = survey.colours.mean(-1).clip(min=0)
    logs = np.log(light + 0.1 * light.mean(1, keepdims=True) + 1e-9)
    return cv2.GaussianBlur(logs - cv2.blur(logs, (BAND_LENGTH, 1)), (0, 0), 0.7)


def overlay(surveys: Sequence[Survey], anchor: Survey) -> list[View]:
    """Those that show the scene of `anchor`, at a height that is beyond doubt.

    At a wrong height, stripes that belong to the scene would seem to travel over it, as bands do.
    """
    scene = along_rows(anchor)

    def place(survey: Survey) -> Match:
        own = along_rows(survey)
        found = match(scene, own)
        lower = likeness(scene, own, found.motion @ [[1, 0, 0], [0, 1, TRIAL_ROWS], [0, 0, 1]])
        return found if lower < MUST_FALL_TO * found.likeness else found._replace(likeness=0)

    matches = list(threaded_map(place, surveys))
    least = max(CHANCE_LIKENESS, LEAST_LIKENESS * float(np.median([found.likeness for found in matches])))
    return [
        View(survey, found.motion) for survey, found in zip(surveys, matches, strict=True) if found.likeness > least
    ]
