"""Gaussian derivatives, which several families share."""

from functools import cache

import cv2
import numpy as np


def reach(sigma: float) -> int:
    """The radius of the kernels."""
    return round(4 * sigma)


def derivative(image: np.ndarray, sigma: float, *, x: int = 0, y: int = 0) -> np.ndarray:
    """The smoothed image's derivative, of order 0 to 2 along each axis."""
    kernels = _kernels(sigma)
    return cv2.sepFilter2D(image, -1, kernels[x], kernels[y], borderType=cv2.BORDER_REFLECT)


@cache
def _kernels(sigma: float) -> list[np.ndarray]:
    # Two passes of half the variance, as in scikit-image, so that its Frangi values carry over.
    radius = reach(sigma)
    offsets = np.arange(-radius, radius + 1)
    bell = np.exp(-((offsets / sigma) ** 2))
    bell /= bell.sum()
    slope = 2 * offsets / sigma**2 * bell
    kernels = [np.convolve(a, b, "same") for a, b in ((bell, bell), (slope, bell), (slope, slope))]
    kernels[0] /= kernels[0].sum()
    kernels[2] -= kernels[2].mean()  # a flat image has no curvature, despite the cut-off tails
    return [weights.astype(np.float32) for weights in kernels]
