"""How long each feature takes on one image."""

from collections.abc import Callable, Sequence
from functools import partial
from timeit import repeat

import numpy as np

from element.features import FEATURES, course
from element.features.connectivity import Connectivity
from element.features.perceptrons import Stage
from element.features.trail import LineTraits, Trail
from element.ranking.folds import FoldedImage
from element.segmentation.feature_maps import feature_maps
from element.segmentation.growth import Growth, connectivity_radius
from element.settings import Settings


def time_grey_level(folded: FoldedImage, bank: Sequence[str]) -> dict[str, float]:
    """Each grey-level feature's milliseconds, on one thread."""
    return {
        name: milliseconds(partial(FEATURES[name].compute, folded.working.image)) for name in bank
    }


def time_the_rest(
    folded: FoldedImage, stages: Sequence[Stage], growth: Growth, settings: Settings
) -> dict[str, float]:
    """The same for the families whose features are computed together."""
    working, pixels = folded.working, np.flatnonzero(growth.probability >= 0)
    costs = {"learned": milliseconds(partial(feature_maps, working, stages, ()))}
    if growth.centrelines:
        lines = growth.centrelines.lines
        start = partial(LineTraits, lines, working.image)
        trail, out = Trail(start()), np.empty((Trail.n_features, len(lines.pixels)), np.float32)

        def follow() -> None:
            trail.read(lines.pixels, out)
            trail.update(lines.pixels, lines.evidence.copy())

        return costs | {"line": milliseconds(start), "connectivity": milliseconds(follow)}

    def count_neighbours() -> None:
        radius = connectivity_radius(working, settings)
        links = Connectivity(working.inside.shape, radius)
        links.add(np.flatnonzero(growth.mask))
        links.read(pixels, np.empty((4, len(pixels)), np.float32))
        if settings.second_look:
            lines = course.Course(growth.probability, working.image, radius)
            lines.read(pixels, np.empty((len(course.NAMES), len(pixels)), np.float32))

    return costs | {"connectivity": milliseconds(count_neighbours)}


def milliseconds(work: Callable[[], object]) -> float:
    """The best of two runs."""
    return 1000 * min(repeat(work, repeat=2, number=1))
