"""Where growth starts."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from element.arrays import as_mask, check_same_size
from element.canvas import Canvas
from element.errors import InputError
from element.features import Feature, compute_features, gaussian
from element.features.frangi import frangi
from element.threads import Spread

_SIGMA = 2
_RESPONSE = Feature(lambda image: frangi(image, (_SIGMA,)), gaussian.reach(_SIGMA))
_SHARE = 0.12  # of the field of view that passes: about what vessels cover
_FAINTEST = 0.01
_MIN_AREA = 20


def find_seeds(canvas: Canvas, many: bool, spread: Spread = map) -> np.ndarray:
    """Flat indices of the Frangi response's largest component, or of all its strong ones."""
    image = canvas.image
    rows = -(-len(image) // max(2, image.size // 500_000))
    out = np.empty((1, *image.shape), np.float32)
    response = compute_features(image, [_RESPONSE], out, spread, rows)[0]
    clear = canvas.inside & (canvas.support > 0.98)
    sample = response[::5, ::5][clear[::5, ::5]]
    rank = int(len(sample) * (1 - _SHARE))
    cut = max(np.partition(sample, rank)[rank], _FAINTEST) if len(sample) else _FAINTEST
    strong = clear & (response >= cut)
    pixels = np.flatnonzero(strong)
    component = cv2.connectedComponents(strong.view(np.uint8))[1].ravel()[pixels]
    area = np.bincount(component, minlength=1)
    return pixels[area[component] >= _MIN_AREA if many else component == area.argmax()]


def as_seed_points(seeds: ArrayLike, fov: np.ndarray) -> np.ndarray:
    """The (row, column) of each seed that a user gives, as points or as a mask."""
    points = np.asarray(seeds)
    if points.ndim == 2 and points.shape[1] == 2 and points.shape != fov.shape:
        if points.dtype.kind not in "uif" or not np.isfinite(points).all():
            raise InputError("seed points must be numbers: a (row, column) for each")
        points = np.rint(points).astype(np.int64)
        if ((points < 0) | (points >= fov.shape)).any():
            raise InputError("a seed point lies outside the image; points are (row, column)")
    elif points.ndim < 2:
        raise InputError("seeds must be a mask, or a list of (row, column) points")
    else:
        mask = as_mask(points)
        check_same_size("seed mask", mask, "image", fov)
        points = np.argwhere(mask)
    points = points[fov[points[:, 0], points[:, 1]]]
    if not len(points):
        raise InputError("no seed lies inside the field of view")
    return points
