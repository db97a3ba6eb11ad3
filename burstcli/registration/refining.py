"""A large frame's last level, at the sensor's resolution, only in the patches where the scene is not rigid."""

from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.burst import PackedFrame
from burstcli.parallel import threaded_map
from burstcli.registration.following import LEAST_CAUTION, doubled, each, local_change
from burstcli.registration.pyramid import CELL, Greying, Template
from burstcli.registration.rematching import rematch
from burstcli.scene import Window

FINE_STEP = 0.5  # the level's pixel, in packed pixels
PATCH, MARGIN = 32, 2  # in cells of the level before
LEAST_BEND, FEWEST_BENT = 0.04, 12  # packed pixels, and cells of a patch
PASSES, SETTLED = 3, 0.1
MOST_BYTES = 300_000_000  # of the finer grid; so long a burst has frames to spare


def bent_cells(flow: np.ndarray) -> np.ndarray:
    """Where a flow (2, rows, columns) departs from its neighbours' mean."""
    padded = np.pad(flow, ((0, 0), (1, 1), (1, 1)), "reflect", reflect_type="odd")
    return np.abs(flow - each(cv2.blur, padded, (3, 3))[:, 1:-1, 1:-1]).max(0) > LEAST_BEND


def restless_patches(grid: np.ndarray, whole: Window) -> dict[Window, np.ndarray]:
    """In cells, each with the frames whose flow bends there."""
    bent = each(bent_cells, grid)
    corners = [(left, top) for top in range(0, whole.height, PATCH) for left in range(0, whole.width, PATCH)]
    patches = (Window(*corner, PATCH, PATCH).grown(0, whole) for corner in corners)
    found = {patch: np.flatnonzero(bent[:, *patch.slices].sum((1, 2)) >= FEWEST_BENT) for patch in patches}
    return {patch: frames for patch, frames in found.items() if len(frames)}


def refined(template: Template, place: Window, frame: PackedFrame, flow: np.ndarray, greying: Greying) -> np.ndarray:
    """`flow` is in sensor pixels, over the `template` that shows the packed pixels `place`."""
    least, most = ((bound(flow, (1, 2)) * FINE_STEP).astype(int) for bound in (np.min, np.max))
    region = Window(*(least + place[:2]), *(most - least + place[2:])).grown(CELL, frame.whole)
    if min(region.width, region.height) < CELL:
        return flow
    image, ceiling = greying.level(frame.cut(region), FINE_STEP), greying.ceiling(frame)
    origin = np.array(place.seen_from(region)[:2], np.float32)[:, None, None] / FINE_STEP
    flow = flow + origin
    for turn in range(PASSES):
        seen = template.compare(image, flow, ceiling)
        if turn == 0 and (better := rematch(template, image, flow, seen)) is not None:
            flow, seen = better, template.compare(image, better, ceiling)
        flow += (step := local_change(seen.tensor, seen.pull, LEAST_CAUTION))
        if np.abs(step).max() < SETTLED:
            break
    return flow - origin


def refine(frames: Sequence[PackedFrame], grid: np.ndarray, greying: Greying) -> np.ndarray | None:
    """From `grid` (T, 2, rows, columns) in packed pixels, a finer one in sensor pixels; None if it is not needed."""
    whole = Window(0, 0, *grid.shape[:1:-1])
    if 4 * grid.nbytes > MOST_BYTES or not (restless := restless_patches(grid, whole)):
        return None
    fine = each(doubled, grid, 2 * whole.height, 2 * whole.width)

    def refine_patch(patch: Window) -> None:
        outer = patch.grown(MARGIN, whole)
        place, inner = outer.times(CELL), patch.seen_from(outer).times(2)
        template = Template.of(greying.level(frames[0].cut(place), FINE_STEP))
        for index in restless[patch]:
            start = doubled(grid[index, :, *outer.slices], 2 * outer.height, 2 * outer.width)
            flow = refined(template, place, frames[index], start, greying)
            fine[index, :, *patch.times(2).slices] = flow[:, *inner.slices]

    list(threaded_map(refine_patch, restless))
    return fine
