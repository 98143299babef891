"""Where growth starts."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from element.errors import InputError
from element.features import Feature, compute_features, gaussian
from element.features.frangi import frangi
from element.features.steered import MARGIN
from element.inputs.checks import check_same_size
from element.inputs.masks import as_mask
from element.morphology.components import find_components
from element.preprocessing.orientation import Turn
from element.preprocessing.retina import RetinalImage
from element.preprocessing.working_image import UNPADDED, WorkingImage
from element.runtime.threads import ParallelMap
from element.settings import Settings

_SIGMA = 2
_RESPONSE = Feature(lambda image: frangi(image, (_SIGMA,)), gaussian.reach(_SIGMA))
_FAINTEST = 0.01
_CLEAR = 0.98  # the support, away from the rim
_MIN_AREA = 20


def find_seeds(
    working: WorkingImage, settings: Settings, parallel_map: ParallelMap = map
) -> np.ndarray:
    """Flat indices of the Frangi response's largest component, or of all its strong ones."""
    image = working.image
    if not (settings.many_seeds and settings.grows_along_lines):
        clear = working.inside & (cv2.resize(working.support, image.shape[::-1]) > _CLEAR)
        rows = -(-len(image) // max(2, image.size // 500_000))
        out = np.empty((1, *image.shape), np.float32)
        response = compute_features(image, [_RESPONSE], out, parallel_map, rows)[0]
        return _strong_components(response, clear, settings, _MIN_AREA)

    # They only say on which lines to start, so half the size will do. Curvature is then fourfold.
    even = np.s_[: len(image) // 2 * 2, : image.shape[1] // 2 * 2]
    response = frangi(cv2.resize(image[even], None, fx=0.5, fy=0.5) / 4, (_SIGMA / 2,))
    clear = working.inside[even][::2, ::2] & (working.support > _CLEAR)
    blocks = _strong_components(response, clear, settings, _MIN_AREA // 4)
    (y, x), width = np.divmod(blocks, response.shape[1]), image.shape[1]
    return np.add.outer([0, 1, width, width + 1], 2 * (y * width + x)).ravel()


def _strong_components(
    response: np.ndarray, clear: np.ndarray, settings: Settings, min_area: int
) -> np.ndarray:
    sample = response[::5, ::5][clear[::5, ::5]]
    rank = int(len(sample) * (1 - settings.seed_share))
    cut = max(np.partition(sample, rank)[rank], _FAINTEST) if len(sample) else _FAINTEST
    pixels, component, area = find_components(clear & (response >= cut))
    if settings.many_seeds or not len(pixels):
        return pixels[area[component] >= min_area]
    return pixels[component == area.argmax()]


def place_seeds(
    seeds: ArrayLike, retina: RetinalImage, working: WorkingImage, turn: Turn
) -> np.ndarray:
    """Flat indices, in the working image, of the seeds that a user gives before the `turn`."""
    points = np.argwhere(turn.apply(_as_mask(seeds, turn.back.apply(retina.fov)))[retina.window])
    zoom = np.divide(working.image[UNPADDED].shape, retina.grey.shape)
    rows, columns = ((points + 0.5) * zoom).astype(np.int64).T + MARGIN
    return np.unique(rows * working.image.shape[1] + columns)


def _as_mask(seeds: ArrayLike, fov: np.ndarray) -> np.ndarray:
    """The seeds in the field of view, given as points or as a mask."""
    points = np.asarray(seeds)
    if points.ndim == 2 and points.shape[1] == 2 and points.shape != fov.shape:
        if points.dtype.kind not in "uif" or not np.isfinite(points).all():
            raise InputError("seed points must be numbers: a (row, column) for each")
        points = np.rint(points).astype(np.int64)
        if ((points < 0) | (points >= fov.shape)).any():
            raise InputError("a seed point lies outside the image; points are (row, column)")
        mask = np.zeros_like(fov)
        mask[*points.T] = True
    elif points.ndim < 2:
        raise InputError("seeds must be a mask, or a list of (row, column) points")
    else:
        mask = as_mask(points)
        check_same_size("seed mask", mask, "image", fov)
    if not (mask := mask & fov).any():
        raise InputError("no seed lies inside the field of view")
    return mask
