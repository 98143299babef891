"""What each feature looks like on one image, and how long it takes there."""

from collections.abc import Callable, Sequence
from functools import partial
from timeit import repeat

import numpy as np

from element.features import FEATURES
from element.features.connectivity import Connectivity
from element.features.learned import Stage
from element.pipeline import connectivity_radius, feature_maps
from element.ranking.plates import Plate, middle
from element.ranking.states import Fold
from element.settings import Settings

_SIDE = 160


def crop_maps(
    plate: Plate, stages: Sequence[Stage], fold: Fold, names: Sequence[str]
) -> dict[str, np.ndarray]:
    """The same crop of the image and each feature. Connectivity is 0 where growth never came."""
    window = middle(plate.vessel, _SIDE)
    maps = [*feature_maps(plate.canvas, stages, ()), *plate.maps]
    _, pixels, connectivity = fold.first_plate
    for column in connectivity.T:
        maps.append(np.zeros_like(plate.canvas.image))
        maps[-1].ravel()[pixels] = column
    named = {"image": plate.canvas.image} | dict(zip(names, maps, strict=True))
    return {name: values[window].copy() for name, values in named.items()}


def time_grey_level(plate: Plate) -> dict[str, float]:
    """Each grey-level feature's milliseconds, on one thread."""
    return {
        name: _milliseconds(partial(feature.compute, plate.canvas.image))
        for name, feature in FEATURES.items()
    }


def time_the_rest(
    plate: Plate, stages: Sequence[Stage], fold: Fold, settings: Settings
) -> dict[str, float]:
    """The same for the two families whose features are computed together."""
    canvas, (growth, pixels, _) = plate.canvas, fold.first_plate

    def count_neighbours() -> None:
        links = Connectivity(canvas.inside.shape, connectivity_radius(canvas, settings))
        links.add(np.flatnonzero(growth.mask))
        links.read(pixels, np.empty((4, len(pixels)), np.float32))

    return {
        "connectivity": _milliseconds(count_neighbours),
        "learned": _milliseconds(partial(feature_maps, canvas, stages, ())),
    }


def _milliseconds(work: Callable[[], object]) -> float:
    return 1000 * min(repeat(work, repeat=3, number=1))
