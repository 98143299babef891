"""The feature bank: the paper's 35 grey-level features, by family and by name.

Its other two, and those of `connectivity` and `course` besides, depend on the growing mask.
`steered` and `perceptrons` hold the filters that are learned from the training images.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from . import diffusion, frangi, gradient, hessian, laplacian, morphology, window
from .feature import Feature

FEATURES: dict[str, Feature] = {
    name: feature
    for family in (hessian, frangi, laplacian, window, diffusion, morphology, gradient)
    for name, feature in family.FEATURES.items()
}

_TILE_PIXELS = 1_000_000
_MOST_IN_HALF = float(np.finfo(np.float16).max)


def family_of(name: str) -> str:
    """Every feature's name begins with its family's."""
    return name.partition("_")[0]


def compute_features(
    image: np.ndarray,
    features: Sequence[Feature],
    out: np.ndarray,
    parallel_map: Callable[..., Iterable] = map,
    tile_rows: int | None = None,
) -> np.ndarray:
    """Compute feature maps in tiles of whole rows. The tiling does not change the result.

    Parameters
    ----------
    image : (H, W) ndarray of float32
        Grey levels from 0 to 255, with dark vessels.
    features : sequence of Feature
    out : (len(features), H, W) ndarray of float32 or float16
        Filled and returned.
    parallel_map : callable, optional
        Works like `map`; a thread pool's shares the tiles out.
    tile_rows : int, optional
        By default, as many as make a megapixel.
    """
    rows = tile_rows or max(256, _TILE_PIXELS // image.shape[1])

    def fill(tile: tuple[int, int]) -> None:
        index, top = tile
        compute, reach = features[index]
        start = max(top - reach, 0)
        values = compute(image[start : top + rows + reach])[top - start :][:rows]
        if out.dtype == np.float16:
            values = values.clip(-_MOST_IN_HALF, _MOST_IN_HALF)
        out[index, top : top + rows] = values

    list(
        parallel_map(
            fill, [(i, top) for top in range(0, len(image), rows) for i in range(len(out))]
        )
    )
    return out
