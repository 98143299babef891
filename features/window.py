"""Five statistics of a 7×7 window (ELEMENT, section III-A2d)."""

import cv2
import numpy as np

from .feature import Feature

_SIDE = 7
_SQUARE = np.ones((_SIDE, _SIDE), np.uint8)


def _mean(image: np.ndarray) -> np.ndarray:
    # Not a box filter, whose running sums would round differently in each tile.
    weights = np.full(_SIDE, 1 / _SIDE, np.float32)
    return cv2.sepFilter2D(image, -1, weights, weights, borderType=cv2.BORDER_REFLECT)


def _geometric_mean(image: np.ndarray) -> np.ndarray:
    """Of the grey levels plus one, so that one black pixel does not zero its window."""
    return np.exp(_mean(np.log(image + 1))) - 1


def _median(image: np.ndarray) -> np.ndarray:
    """To the nearest grey level, for which there is a fast algorithm."""
    return cv2.medianBlur(cv2.convertScaleAbs(image), _SIDE).astype(np.float32)


FEATURES = {
    "window_mean": Feature(_mean, _SIDE // 2),
    "window_geometric_mean": Feature(_geometric_mean, _SIDE // 2),
    "window_max": Feature(lambda image: cv2.dilate(image, _SQUARE), _SIDE // 2),
    "window_min": Feature(lambda image: cv2.erode(image, _SQUARE), _SIDE // 2),
    "window_median": Feature(_median, _SIDE // 2),
}
