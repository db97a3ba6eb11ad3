"""Each tile gathers its own pixels from the integer frames, so memory is the frames, the output and a few tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from burstcli.burst import PackedFrame, block_mean
from burstcli.calibration.noise import Noise
from burstcli.errors import BipnetError
from burstcli.merging.blotches import without_blotches
from burstcli.merging.calming import Calming
from burstcli.merging.clipping import fill_reference, settle_clipping
from burstcli.merging.restoring import Restoring
from burstcli.merging.steadying import Steadying
from burstcli.merging.subjects import Check
from burstcli.merging.tiling import FOOTPRINTS, GRID, LEAST_SIDE, blend, common_size, split
from burstcli.merging.views import View
from burstcli.parallel import threaded_map
from burstcli.progress import Progress
from burstcli.registration.flow import Flow
from burstcli.registration.sampling import Samples, calm_overhang, gather
from burstcli.scene import Patch, Window


@dataclass(eq=False)
class Merger:
    """Windows are in packed pixels unless they say otherwise."""

    restoring: Restoring
    frames: Sequence[PackedFrame]
    flow: Flow
    clip_level: float
    side: int  # of a tile; it shrinks if the device runs out of memory
    views: Sequence[View]  # the plain one first
    steadying: Steadying | None = None
    checks: Sequence[Check] = ()
    calming: Calming | None = None
    blotching: Noise | None = None  # a typical frame's noise, if it is heavy enough to leave blotches
    frames_used: np.ndarray = field(init=False)  # one value per GRID x GRID packed pixels, filled as tiles finish

    def __post_init__(self) -> None:
        self.engine, self.scale = self.restoring.engine, self.restoring.scale
        self._frame = self.frames[0].whole
        self._whole = self._frame.on_grid(GRID)
        self._footprint = FOOTPRINTS[self.engine.description.architecture]
        self._least = (0, 0)  # width and height of a tile with its margins
        self.frames_used = np.zeros((self._whole.height // GRID, self._whole.width // GRID), np.float32)

    def patches(self, wanted: Window, progress: Progress) -> Iterator[Patch]:
        """The picture over `wanted`, which is in pixels of the padded sensor."""
        area, zoom, feather = wanted.on_grid(2 * GRID).times(0.5), 2 * self.scale, self._footprint.feather
        tiles = [tile.grown(feather, area) for tile in split(area, self.side)]

        if self._footprint.uniform:
            self._least = common_size(area, self.side, self._footprint)

        def finished() -> Iterator[Patch]:
            progress("Merging", 0, len(tiles))
            for index, pixels in enumerate(threaded_map(self._picture, tiles, self.engine.workers)):
                progress("Merging", index + 1, len(tiles))
                yield Patch(*tiles[index].seen_from(area).times(zoom)[:2], pixels)

        target = wanted.times(self.scale).seen_from(area.times(zoom))
        patches = blend(finished(), area.seen_from(area).times(zoom), 2 * feather * zoom) if feather else finished()
        if self.blotching:
            frames_used = self.frames_used[area.times(1 / GRID).slices]
            patches = without_blotches(patches, frames_used, self.blotching, GRID * zoom)
        for left, top, pixels in patches:
            place = Window(left, top, *pixels.shape[1::-1])
            kept = place.grown(0, target)
            if kept.width > 0 and kept.height > 0:
                yield Patch(*kept.seen_from(target)[:2], pixels[kept.seen_from(place).slices])

    def _picture(self, window: Window) -> np.ndarray:
        """(H, W, 3) over `window`, in smaller pieces if it does not fit the device."""
        zoom, longest = 2 * self.scale, max(window.width, window.height)
        if longest <= self.side + 2 * (self._footprint.feather + GRID):
            try:
                return self._tile(window)
            except MemoryError as error:
                if longest <= LEAST_SIDE + GRID:
                    raise BipnetError(f"device {self.engine.device} has too little memory for this burst") from error
                self.side, self._least = min(self.side, longest // 2), (0, 0)
        pixels = np.empty((window.height * zoom, window.width * zoom, 3), np.float32)
        for part in split(window, self.side):
            pixels[part.seen_from(window).times(zoom).slices] = self._picture(part)
        return pixels

    def _tile(self, window: Window) -> np.ndarray:
        outer = window.grown(self._footprint.margin - self._footprint.feather, self._whole)
        outer = outer.widened(*self._least, self._whole)
        samples = self._samples(outer, self.views[0])
        tile = self.restoring(samples, outer, self.views[0])
        for view in self.views[1:]:
            tile.picture[:] += self.restoring(self._samples(outer, view), outer, view).picture
        if len(self.views) > 1:
            tile.picture[:] /= len(self.views)
        if self.steadying:
            self.steadying.sharpen(tile.picture, samples.nearest[0])

        inner = window.seen_from(outer)
        self.frames_used[window.times(1 / GRID).slices] = block_mean(tile.frames_used[0][inner.slices], GRID)
        channels = [channel[inner.times(2 * self.scale).slices] for channel in tile.picture]
        return cv2.merge([np.mean(channels, 0)] * 3 if self.frames[0].kind == "grey" else channels)

    def _samples(self, window: Window, view: View) -> Samples:
        description = self.engine.description
        samples = gather(
            self.frames,
            self.flow,
            window,
            smooth=description.interpolates,
            rigid=description.architecture == "paper",
            back=view.mirrored,
            block=description.block,
            by_pixel=description.by_pixel,
        )
        settle_clipping(samples, self.frames, self.clip_level)
        fill_reference(samples, self.frames, self.clip_level, self.flow, window, view.mirrored)
        for check in self.checks:
            check(samples)
        if self.calming:
            self.calming.calm(samples)
        if description.interpolates:  # the fast network sees no streaks, and would distrust the whole block
            calm_overhang(samples, window.grown(0, self._frame))
        if self.steadying:
            self.steadying.weigh(samples)
        return samples
