"""Ten features of the Hessian matrix (ELEMENT, section III-A2a)."""

from collections.abc import Callable

import numpy as np

from . import gaussian
from .feature import Feature

_SIGMA = 1.0  # the paper's t = 1, at which gamma normalisation is a factor of one


def hessian(image: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The second derivatives xx, xy and yy, where x runs along a row."""
    return (
        gaussian.derivative(image, sigma, x=2),
        gaussian.derivative(image, sigma, x=1, y=1),
        gaussian.derivative(image, sigma, y=2),
    )


def _eigenvalue_gap(xx: np.ndarray, xy: np.ndarray, yy: np.ndarray) -> np.ndarray:
    return np.sqrt((xx - yy) ** 2 + 4 * xy**2)


def _of_hessian(formula: Callable[..., np.ndarray]) -> Feature:
    return Feature(lambda image: formula(*hessian(image, _SIGMA)), gaussian.reach(_SIGMA))


_FORMULAS: dict[str, Callable[..., np.ndarray]] = {
    "xx": lambda xx, xy, yy: xx,
    "xy": lambda xx, xy, yy: xy,
    "yx": lambda xx, xy, yy: xy,  # the paper counts both mixed terms
    "yy": lambda xx, xy, yy: yy,
    "determinant": lambda xx, xy, yy: xx * yy - xy**2,
    "trace": lambda xx, xy, yy: xx + yy,
    "modulus": lambda xx, xy, yy: np.sqrt(xx**2 + xy**2 + yy**2),
    "eigenvalue_high": lambda xx, xy, yy: (xx + yy + _eigenvalue_gap(xx, xy, yy)) / 2,
    "eigenvalue_low": lambda xx, xy, yy: (xx + yy - _eigenvalue_gap(xx, xy, yy)) / 2,
    "eigenvalue_difference": lambda xx, xy, yy: ((xx + yy) * _eigenvalue_gap(xx, xy, yy)) ** 2,
}
FEATURES = {f"hessian_{name}": _of_hessian(formula) for name, formula in _FORMULAS.items()}
