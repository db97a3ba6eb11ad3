"""What merging hands to developing."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from burstcli.frame import Camera


class Window(NamedTuple):
    """A rectangle of pixels."""

    left: int
    top: int
    width: int
    height: int

    def grown(self, margin: int, within: "Window") -> "Window":
        """Larger by `margin` on every side, as far as `within` allows."""
        left, top = max(self.left - margin, within.left), max(self.top - margin, within.top)
        right = min(self.left + self.width + margin, within.left + within.width)
        bottom = min(self.top + self.height + margin, within.top + within.height)
        return Window(left, top, right - left, bottom - top)

    def widened(self, width: int, height: int, within: "Window") -> "Window":
        """At least this large, as far as `within` allows. It grows right and down unless `within` ends there."""
        width, height = min(max(width, self.width), within.width), min(max(height, self.height), within.height)
        left = min(self.left, within.left + within.width - width)
        return Window(left, min(self.top, within.top + within.height - height), width, height)

    def on_grid(self, step: int) -> "Window":
        """The smallest window round this one whose edges are multiples of `step`."""
        left, top = self.left // step * step, self.top // step * step
        right, bottom = (-(-edge // step) * step for edge in (self.left + self.width, self.top + self.height))
        return Window(left, top, right - left, bottom - top)

    def times(self, factor: float) -> "Window":
        return Window(*(round(value * factor) for value in self))

    def seen_from(self, outer: "Window") -> "Window":
        return self._replace(left=self.left - outer.left, top=self.top - outer.top)

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows, then columns."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


class Patch(NamedTuple):
    """A finished part of the merged picture. Patches do not overlap, and together they fill the scene's window."""

    left: int  # in output pixels from the window's corner, in sensor orientation
    top: int
    pixels: np.ndarray  # (h, w, 3) float32 linear camera RGB, black at 0, the reference's white at 1; unclipped


@dataclass(frozen=True, eq=False)
class Scene:
    """What is known of the merged picture before its first patch, so that patches can be developed as they come."""

    camera: Camera  # the reference frame's
    frame_size: tuple[int, int]  # height and width of a frame, in sensor pixels and orientation
    window: Window  # the part of the frame that is merged, in sensor pixels and orientation
    scale: int  # output pixels per sensor pixel
    preview: np.ndarray  # (h, w, 3) float32 block means of the whole frame, in a patch's units; at most 512 a side
    clip_level: float = 1.0  # where the sensor really saturates, in a patch's units
    bracket_ev: float = 0.0  # stops from the least exposed frames up to the burst's median exposure
    reference_ev: float = 0.0  # and up to the reference's
    linear_ev: float = 0.0  # by which linear output differs from the patches
    starry_sky: np.ndarray | None = None  # (3,) its colour, in a patch's units
    fog_level: float = 0.0  # up to which a finished picture's blacks may be nothing but noise
    grey: bool = False  # the three channels are equal
    finished: bool = False  # the network rendered the picture: patches are display sRGB in 0..1

    def of_reference(self) -> "Scene":
        """For the reference frame alone, which lacks the highlights of any shorter exposures."""
        white, bracket_ev = self.clip_level / 2**self.reference_ev, max(self.bracket_ev - self.reference_ev, 0)
        return replace(self, scale=1, clip_level=white, bracket_ev=bracket_ev, reference_ev=0, finished=False)
