"""A whole burst's flow."""

from collections.abc import Sequence

import numpy as np

from burstcli.burst import PackedFrame, shorter_exposures
from burstcli.options import Quality
from burstcli.parallel import frame_workers, threaded_map
from burstcli.progress import Progress, silent
from burstcli.registration import pyramid
from burstcli.registration.coarse import rescale
from burstcli.registration.flow import BORDER_CELLS, Flow
from burstcli.registration.following import follow
from burstcli.registration.pyramid import CELL, Greying, Template
from burstcli.registration.refining import FINE_STEP, refine
from burstcli.registration.sky import Sky

WIDEST_RUNG = 10  # a ratio of exposures
# The finest level's pixel in packed pixels, for small and for large frames, which have cells enough to average over.
FINEST_STEPS = {"fast": (1, 2), "standard": (0.5, 1), "best": (0.5, 1)}
MOST_SEARCHED = 1_000_000  # pixels


def rungs(gains: Sequence[float]) -> list[list[int]]:
    """All frames but the first, from dark to bright, in groups that lie within `WIDEST_RUNG` of the group before."""
    groups: list[list[int]] = [[]]
    foot = gains[0]
    for index in sorted(range(1, len(gains)), key=gains.__getitem__):
        if groups[-1] and gains[index] > WIDEST_RUNG * foot and gains[groups[-1][-1]] > 2 * foot:
            foot = gains[groups[-1][-1]]
            groups.append([])
        groups[-1].append(index)
    return groups


def searched_depth(templates: Sequence[Template], step: float) -> int | None:
    """The finest level that is small enough for a wide search, and no finer than packed pixels."""
    most = min(MOST_SEARCHED, templates[0].image.size * step**2)
    return next((depth for depth, template in enumerate(templates) if template.image.size <= most), None)


def register(
    frames: Sequence[PackedFrame],
    motions: Sequence[np.ndarray],
    clip_level: float,
    quality: Quality,
    progress: Progress = silent,
    sky: Sky | None = None,
) -> Flow:
    """Registers every frame to the first, starting from affine `motions` in packed pixels.

    All that a wide bracket's brightest frames show is noise in the first, so the frames between lend it their shadows.
    A `sky` is left out, so that it cannot drag the land along, and means that the camera stood still.
    """
    step, greying = FINEST_STEPS[quality][frames[0].large], Greying.of(frames[0], clip_level)

    def templates_of(finest: np.ndarray) -> list[Template]:
        plain = [Template.of(level) for level in pyramid.build(finest)]
        return [t.counting(sky.land_share(t.x, t.y, step * 2**n)) for n, t in enumerate(plain)] if sky else plain

    def register_one(index: int) -> np.ndarray:
        start = np.eye(3) if sky else rescale(motions[index], 1 / step)
        finest, ceiling = greying.level(frames[index], step), greying.ceiling(frames[index])
        if index in shorter:  # or coarse levels would take the reference's clipping for motion
            return follow(capped, pyramid.build(np.minimum(finest, top)), start, 0.99 * top, passes, searched)
        return follow(templates, pyramid.build(finest), start, ceiling, passes, searched)

    templates = templates_of(greying.level(frames[0], step))
    shorter, top = shorter_exposures(frames), greying.top(frames[0])
    capped = templates_of(np.minimum(templates[0].image, top)) if shorter else []
    thorough = quality != "fast" and not sky
    passes, searched = 1 if quality == "fast" else 3, searched_depth(templates, step) if thorough else None
    grid, done = np.zeros((len(frames), *templates[0].mean_slopes.shape), np.float32), 0
    for rung in rungs([float(frame.gain[1]) for frame in frames]):
        for index, flow in zip(rung, threaded_map(register_one, rung, frame_workers()), strict=True):
            grid[index] = flow
            progress("Registering", done := done + 1, len(frames) - 1)
        if done < len(frames) - 1:
            brightest = greying.level(frames[index], step)
            templates = templates_of(templates[0].with_shadows_of(brightest, flow, greying.top(frames[index])))
    if thorough and step > FINE_STEP and (fine := refine(frames, grid, greying)) is not None:
        grid, step = fine, FINE_STEP
    grid *= step
    border = [(0, 0)] * 2 + [(BORDER_CELLS, BORDER_CELLS)] * 2
    return Flow(np.pad(grid, border, "reflect", reflect_type="odd"), round(CELL * step), sky=sky)
