"""A second chance for cells that their flow does not explain.

Small steps from a coarser level blur a subject's outline, and lose a subject that moves further than it is wide.
"""

import cv2
import numpy as np

from burstcli.registration.pyramid import CELL, Evidence, Template, smooth, typical_misfit

ASTRAY_NOISE, ASTRAY_SLOPE = 1.3, 0.1  # shares of the typical misfit and of the squared slope, that explain a misfit
MOST_CELLS = 8000
NEIGHBOURS = np.array([(0, 1, -1, 0, 0, 3, -3, 0, 0), (0, 0, 0, 1, -1, 0, 0, 3, -3)])  # the cell itself first
SPOTS = np.reshape(np.meshgrid(*[np.arange(-1.5, CELL + 1, 2, dtype=np.float32)] * 2), (2, 1, 1, -1))
NEAR_GAIN, FAR_GAIN = 0.75, 0.25  # the share of its misfit that a neighbour's flow, or a searched one, may leave a cell
LOST, FEWEST_LOST = 4, 8  # times astray, and cells, that are worth a search
LEAST_SEARCHED_SIDE = 32


def strays(template: Template, seen: Evidence) -> np.ndarray:
    """By cell: its misfit and its neighbours', over what noise and a fraction of a pixel would leave."""
    allowed = ASTRAY_NOISE * typical_misfit(seen.misfit, seen.inside) + ASTRAY_SLOPE * template.tensor[::2].sum(0)
    judged = seen.inside * template.counted > 0
    return smooth(seen.misfit * judged / (allowed + 1e-12)) * judged


def worst_cells(astray: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their rows and columns."""
    cells = np.flatnonzero(astray > 1)
    if len(cells) > MOST_CELLS:
        cells = cells[np.argpartition(-astray.flat[cells], MOST_CELLS)[:MOST_CELLS]]
    return np.divmod(cells, astray.shape[1])


def read_cells(level: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(n, K, spots): every other pixel of the cells at `corners` (2, n, K), and of a rim round them."""
    x, y = (corners[..., None] + SPOTS).reshape(2, corners.shape[1], -1)
    return cv2.remap(level, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).reshape(*corners.shape[1:], -1)


def searched_flow(template: Template, image: np.ndarray, rigid: np.ndarray) -> np.ndarray:
    """By dense inverse search (Kroeger et al., 2016), which reaches far, but takes noise for motion."""
    black, white = np.percentile(template.image[::4, ::4], (0, 99)).astype(np.float32)
    first, second = (
        ((level - black) * (255 / (white - black + 1e-6))).clip(0, 255).astype(np.uint8)
        for level in (template.image, template.fetch(image, rigid))
    )
    search = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_FAST)
    search.setFinestScale(0)
    found = search.calc(first, second, None)  # type: ignore[call-overload]
    return rigid + np.moveaxis(found[CELL // 2 :: CELL, CELL // 2 :: CELL], 2, 0)


def rematch(
    template: Template,
    image: np.ndarray,
    flow: np.ndarray,
    seen: Evidence,
    rigid: np.ndarray | None = None,
    search: bool = False,
) -> np.ndarray | None:
    """`flow`, in which astray cells have taken one that fits far better; None if there is none.

    They are offered their neighbours' flows, the whole frame's `rigid` one, and with `search` any other.
    """
    astray = strays(template, seen)
    rows, columns = worst_cells(astray)
    if not len(rows):
        return None
    near = np.array([rows, columns])[..., None] + NEIGHBOURS[:, None]
    offers = [flow[:, *near.clip(0, np.reshape(flow.shape[1:], (2, 1, 1)) - 1)]]
    gains = [1.0] + [NEAR_GAIN] * (NEIGHBOURS.shape[1] - 1)
    if rigid is not None:
        offers.append(rigid[:, rows, columns, None])
        gains.append(NEAR_GAIN)
        if search and np.sum(astray > LOST) >= FEWEST_LOST and min(template.image.shape) >= LEAST_SEARCHED_SIDE:
            offers.append(searched_flow(template, image, rigid)[:, rows, columns, None])
            gains.append(FAR_GAIN)
    moves, corners = np.concatenate(offers, 2), np.array([columns, rows], np.float32)[..., None] * CELL
    misfits = (read_cells(image, corners + moves) - read_cells(template.image, corners)).var(2)
    chosen = (misfits / gains).argmin(1)
    if not chosen.any():
        return None
    better = flow.copy()
    better[:, rows, columns] = moves[:, np.arange(len(rows)), chosen]
    return better
