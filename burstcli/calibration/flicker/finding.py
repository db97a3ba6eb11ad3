"""Whether a burst has bands, and how close together. In doubt it has none: taking them out changes the picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from burstcli.calibration.flicker.views import View, sinusoids

LEAST_FRAMES, FEWEST_ROWS = 4, 16
COLUMNS = 8  # into which half a row is averaged, against noise and imperfect registration
FEWEST_BANDS = 1.5  # in a frame; fewer could be a shadow passing
LEAST_PURITY = 0.6  # the sinusoid's share of how rows differ; waves on water have less
HIGHEST_FREQUENCY = 0.4  # cycles a thumbnail row
SAME_FREQUENCY = 0.1  # the share by which two halves may disagree
LEAST_DEPTH, MOST_DEPTH = 0.004, 0.5  # root mean square of the light's logarithm
MUST_LEAVE = 0.6  # at most, of the variance between frames, at over half of all places
LEAST_ROUNDNESS = 0.12
CONTRAST_CHANGES = (-0.45, 0.3)  # wider below 0, since noise adds contrast to dark bands


def in_columns(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image.astype(np.float32), (COLUMNS, len(image)), interpolation=cv2.INTER_AREA)


def contrast_change(texture: np.ndarray, waves: np.ndarray) -> float:
    """How the contrast of `texture` (T, h, w) follows `waves` (T, h). Light leaves it alone; slats in front hide it."""
    usual = texture.mean(0)
    return float((((texture - usual) * usual).sum(2) * waves).sum() / (np.square(usual).sum(1) * waves**2).sum())


def strongest_sinusoid(profiles: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """In `profiles` (T, n), known at `rows`: its frequency, its amplitudes (T, 2), and its values (T, n)."""
    span = rows[-1] + 1
    padded = np.zeros((len(profiles), 4 * span))
    padded[:, rows] = profiles - profiles.mean(1, keepdims=True)
    rough = np.square(np.abs(np.fft.rfft(padded))).sum(0).argmax() / (4 * span)
    frequencies = (rough + np.linspace(-0.5, 0.5, 101) / span).clip(0.5 / span, HIGHEST_FREQUENCY)
    bases = sinusoids(rows, frequencies).reshape(len(rows), -1, 2)
    bases = np.linalg.qr((bases - bases.mean(0)).swapaxes(0, 1)).Q
    amplitudes = profiles @ bases
    best = np.square(amplitudes).sum((1, 2)).argmax()
    return float(frequencies[best]), amplitudes[best], amplitudes[best] @ bases[best].T


def frequency_within(views: Sequence[View], part: slice) -> float | None:
    """If one travelling sinusoid explains how most of these columns differ between frames."""
    known = np.all([view.known[:, part, 0] for view in views], 0)
    light = np.array([in_columns(view.light[:, part].sum(-1) * known) for view in views])
    usable = (in_columns(known) > 0.5) & (light.min(0) > 0)
    rows = np.flatnonzero(usable.sum(1) >= COLUMNS // 4)
    if len(rows) < max(len(usable) / 2, FEWEST_ROWS):
        return None
    usable, logs = usable[rows], np.log(np.where(usable, light, 1))[:, rows]
    logs -= logs.mean(0)
    logs -= logs[:, usable].mean(1)[:, None, None]
    medians = np.sort(np.where(usable, logs, np.inf))[:, np.arange(len(rows)), usable.sum(1) // 2]
    frequency, amplitudes, waves = strongest_sinusoid(medians, rows)

    before, after = (each.var(0)[usable] for each in (logs, logs - waves[..., None]))
    plain = LEAST_DEPTH < waves.std() < MOST_DEPTH and (after < MUST_LEAVE * before).mean() > 0.5
    periodic = frequency * len(rows) > FEWEST_BANDS and waves.var() > LEAST_PURITY * medians.var(1).mean()
    # What belongs to the scene, such as blinds or a sky, may change in strength, but keeps its phase.
    along, across = np.linalg.svd(amplitudes, compute_uv=False)
    if not (plain and periodic and across > LEAST_ROUNDNESS * along):
        return None
    texture = np.array([view.texture[:, part] * known for view in views])[:, rows]
    lowest, highest = CONTRAST_CHANGES
    return frequency if lowest < contrast_change(texture, waves) < highest else None


def find_frequency(views: Sequence[View]) -> float | None:
    """In cycles a thumbnail row. Either half of the picture will do, since a window may light the other."""
    if len(views) < LEAST_FRAMES:
        return None
    middle = views[0].known.shape[1] // 2
    found = [each for part in (np.s_[:middle], np.s_[middle:]) if (each := frequency_within(views, part))]
    return float(np.mean(found)) if found and np.ptp(found) < SAME_FREQUENCY * found[0] else None
