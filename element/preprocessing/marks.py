"""Take away what lies over a retina and is no part of it: ink, and the shadows of lashes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from element.features.jit import inner_kernel, plain_kernel
from element.preprocessing.ink import find_ink
from element.preprocessing.lashes import find_lashes

_LARGEST_SHARE = 0.12  # of the field of view: more ink is the picture itself, such as a drawing
_FRINGE = 1 / 550  # of the shorter side, beyond a first pixel: what blur and compression stain


class Marks(NamedTuple):
    """What lies over a retina."""

    pixels: np.ndarray  # with their blended edges
    lash_share: float = 0  # of the field of view
    lash_doubt: float = 1  # how many times as much may be wrong, if they look like the vessels


def find_marks(image: np.ndarray, fov: np.ndarray, white: float) -> Marks | None:
    """The marks, or None if there are none.

    `image` is (H, W) or (H, W, 3), and `white` is the value that stands for white in it.
    """
    if min(fov.shape) < 32:
        return None
    if image.dtype != np.uint8:
        image = cv2.convertScaleAbs(image, alpha=255 / white)
    pixels, fov = np.ascontiguousarray(np.atleast_3d(image)), np.ascontiguousarray(fov)
    ink = find_ink(pixels, fov)
    ink = None if ink is None or _share(ink, fov) > _LARGEST_SHARE else _widened(ink, fov)
    if (lashes := find_lashes(pixels, fov, ink)) is None:
        return None if ink is None else Marks(ink)
    shadows = cv2.dilate(lashes.shadows.view(np.uint8), _fringe(fov)).view(bool) & fov
    return Marks(shadows if ink is None else ink | shadows, _share(shadows, fov), lashes.doubt)


def _share(found: np.ndarray, fov: np.ndarray) -> float:
    return float(np.count_nonzero(found) / np.count_nonzero(fov))


def _fringe(fov: np.ndarray) -> np.ndarray:
    radius = 1 + int(_FRINGE * min(fov.shape))
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _widened(found: np.ndarray, fov: np.ndarray) -> np.ndarray:
    disc = _fringe(fov)
    # Closed too, since an edge between two inks may go unnoticed.
    return cv2.erode(cv2.dilate(found.view(np.uint8), disc, iterations=2), disc).view(bool) & fov


def paint_out(grey: np.ndarray, marks: np.ndarray, fov: np.ndarray) -> None:
    """In place: fill the marks from both sides, so that a vessel that passes under them goes on."""
    _fill(grey, *np.divmod(np.flatnonzero(marks), marks.shape[1]), fov & ~marks)


@plain_kernel
def _fill(grey: np.ndarray, rows: np.ndarray, columns: np.ndarray, known: np.ndarray) -> None:
    """Interpolate along 12 lines through each pixel, trusting those with near and like ends."""
    for i in range(len(rows)):
        y, x, total, weights = rows[i], columns[i], 0.0, 0.0
        for turn in range(12):
            dy, dx = math.sin(turn * math.pi / 12), math.cos(turn * math.pi / 12)
            one, ahead = _first_known(grey, known, y, x, dy, dx)
            other, behind = _first_known(grey, known, y, x, -dy, -dx)
            if ahead and behind:
                weight = 1 / ((ahead + behind) * (abs(one - other) + 4)) ** 2
                total += weight * (one * behind + other * ahead) / (ahead + behind)
                weights += weight
            elif ahead or behind:
                total, weights = total + 1e-12 * (one + other), weights + 1e-12
        if weights:
            grey[y, x] = total / weights


@inner_kernel
def _first_known(
    grey: np.ndarray, known: np.ndarray, y: int, x: int, dy: float, dx: float
) -> tuple[float, int]:
    """The grey that a ray comes to, and its distance; both are 0 if there is none."""
    for step in range(1, min(grey.shape[0], grey.shape[1]) // 12 + 8):
        row, column = y + round(step * dy), x + round(step * dx)
        if not (0 <= row < grey.shape[0] and 0 <= column < grey.shape[1]):
            break
        if known[row, column]:
            return float(grey[row, column]), step
    return 0.0, 0
