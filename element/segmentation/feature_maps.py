"""The columns that the classifier sees: learned filters, grey-level features and connectivity."""

import math
from collections.abc import Sequence

import numpy as np

from element.features import FEATURES, compute_features, connectivity, course, trail
from element.features.perceptrons import Stage, run_cascade
from element.features.steered import SteeredImage
from element.preprocessing.working_image import WorkingImage
from element.runtime.threads import ParallelMap
from element.settings import Settings

_MOST_IN_FULL = 150_000_000  # values; a larger bank is kept to three digits, in half the memory


def feature_names(n_stages: int, bank: Sequence[str], settings: Settings) -> tuple[str, ...]:
    """The classifier's columns, in order."""
    links: tuple[str, ...] = (
        connectivity.GRADED if settings.graded_connectivity else connectivity.BINARY
    )
    links += course.NAMES if settings.second_look else ()
    if settings.grows_along_lines:
        links = trail.NAMES
    return (*(f"learned_{stage + 1}" for stage in range(n_stages)), *bank, *links)


def feature_maps(
    working: WorkingImage,
    stages: Sequence[Stage],
    bank: Sequence[str],
    parallel_map: ParallelMap = map,
    ready: Sequence[np.ndarray] = (),
) -> np.ndarray:
    """Every column but connectivity, with shape (features, H, W), after any that are `ready`."""
    # Filled in place: for a large image, a copy of all the maps would be the peak of memory.
    shape = len(ready) + len(stages) + len(bank), *working.image.shape
    is_huge = len(bank) == shape[0] and math.prod(shape) > _MOST_IN_FULL
    maps = np.empty(shape, np.float16 if is_huge else np.float32)
    given, learned, grey_level = np.split(maps, [len(ready), len(ready) + len(stages)])
    for target, source in zip(given, ready, strict=True):
        target[:] = source
    if stages:
        steered = SteeredImage(working.image, working.support, parallel_map)
        run_cascade(stages, steered, working.inside, learned, parallel_map)
        del steered
    compute_features(working.image, [FEATURES[name] for name in bank], grey_level, parallel_map)
    return maps
