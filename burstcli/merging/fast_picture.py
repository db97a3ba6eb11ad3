"""Adds up the fast network's `Layers`. ONNX Runtime takes four times as long over these steps at the picture's size."""

from collections.abc import Sequence

import cv2
import numpy as np


def doubled(image: np.ndarray, out: np.ndarray | None = None, how: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.resize(image, (2 * image.shape[1], 2 * image.shape[0]), out, interpolation=how)


def with_detail(image: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """In place. `sites` is (side, side, h, w), for cells of `side` pixels."""
    for row, columns in enumerate(sites):
        image[row :: len(sites)] += cv2.merge(list(columns)).reshape(-1, image.shape[1])
    return image


def picture_of(layers: Sequence[np.ndarray], curve: Sequence[float], scale: int) -> np.ndarray:
    """`curve` is that of `Roots`. One colour at a time stays in the cache."""
    colours, detail, *enlarging = layers
    (at_black, growth), cells = curve, detail.shape[1:]
    picture = np.empty((3, 2 * scale * cells[0], 2 * scale * cells[1]), np.float32)
    for colour, out in enumerate(picture):
        roots = with_detail(doubled(doubled(colours[colour])), detail.reshape(3, 2, 2, *cells)[colour])
        if enlarging:
            finer, sharpening = enlarging[0].reshape(3, 4, 4, *cells)[colour], enlarging[1].item()
            soft = cv2.GaussianBlur(roots, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
            roots = with_detail(doubled(cv2.addWeighted(roots, 1 + sharpening, soft, -sharpening, 0)), finer)
        worth = cv2.threshold(roots, 0, 0, cv2.THRESH_TOZERO)[1]
        cv2.addWeighted(worth, growth, worth, 0, at_black, worth)
        if scale < 4:
            np.multiply(roots, worth, out=out)
        else:
            doubled(np.multiply(roots, worth, out=worth), out, cv2.INTER_CUBIC)
    return picture
