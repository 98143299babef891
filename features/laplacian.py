"""Two Laplacians and a sharpening filter (ELEMENT, section III-A2c)."""

import cv2
import numpy as np

from . import gaussian
from .feature import Feature

_WIDE_SIGMA = 2.5  # four sigmas each way fill the paper's 20 pixels


def _filter(weights: list[list[int]]) -> Feature:
    matrix = np.array(weights, np.float32)
    return Feature(lambda image: cv2.filter2D(image, -1, matrix, borderType=cv2.BORDER_REFLECT), 1)


def _wide_laplacian(image: np.ndarray) -> np.ndarray:
    xx = gaussian.derivative(image, _WIDE_SIGMA, x=2)
    return xx + gaussian.derivative(image, _WIDE_SIGMA, y=2)


FEATURES = {
    "laplacian_3": _filter([[0, 1, 0], [1, -4, 1], [0, 1, 0]]),
    "laplacian_20": Feature(_wide_laplacian, gaussian.reach(_WIDE_SIGMA)),
    "laplacian_sharpen": _filter([[-1, -1, -1], [-1, 9, -1], [-1, -1, -1]]),
}
