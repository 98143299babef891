"""Four gradient magnitudes (ELEMENT, section III-A2g)."""

from functools import partial

import cv2
import numpy as np

from . import gaussian
from .feature import Feature


def _linear(image: np.ndarray) -> np.ndarray:
    dx = cv2.Sobel(image, -1, 1, 0, ksize=1, scale=0.5, borderType=cv2.BORDER_REFLECT)
    dy = cv2.Sobel(image, -1, 0, 1, ksize=1, scale=0.5, borderType=cv2.BORDER_REFLECT)
    return np.sqrt(dx**2 + dy**2)


def _gaussian(image: np.ndarray, sigma: float) -> np.ndarray:
    dx, dy = gaussian.derivative(image, sigma, x=1), gaussian.derivative(image, sigma, y=1)
    return np.sqrt(dx**2 + dy**2)


FEATURES = {"gradient_linear": Feature(_linear, 1)} | {
    f"gradient_gaussian_{sigma}": Feature(partial(_gaussian, sigma=sigma), gaussian.reach(sigma))
    for sigma in (1, 2, 3)
}
