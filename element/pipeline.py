"""From a canvas to a grown mask: the steps that segmenting and training share."""

from collections.abc import Callable, Sequence

import numpy as np

from element.canvas import Canvas
from element.features import FEATURES, compute_features, connectivity
from element.features.learned import Stage, run_cascade
from element.features.steered import SteeredImage
from element.growth import Classifier, Growth, grow
from element.settings import Settings
from element.threads import Spread


def feature_names(n_stages: int, bank: Sequence[str], settings: Settings) -> tuple[str, ...]:
    """The classifier's columns, in order."""
    links = connectivity.GRADED if settings.graded_connectivity else connectivity.BINARY
    return (*(f"learned_{stage + 1}" for stage in range(n_stages)), *bank, *links)


def feature_maps(
    canvas: Canvas, stages: Sequence[Stage], bank: Sequence[str], spread: Spread = map
) -> np.ndarray:
    """Every column but connectivity, with shape (features, H, W)."""
    maps = np.empty((len(stages) + len(bank), *canvas.image.shape), np.float32)
    if stages:
        steered = SteeredImage(canvas.image, canvas.support, spread)
        run_cascade(stages, steered, canvas.inside, maps[: len(stages)], spread)
        del steered
    compute_features(canvas.image, [FEATURES[name] for name in bank], maps[len(stages) :], spread)
    return maps


def connectivity_radius(canvas: Canvas, settings: Settings) -> float:
    """The paper's 0.7% of the diagonal; or one vessel width, where the scale is known."""
    return max(1.5, settings.working_width or 0.007 * canvas.diagonal)


def grow_vessels(
    canvas: Canvas,
    maps: np.ndarray,
    seeds: np.ndarray,
    classifier: Classifier,
    settings: Settings,
    record: Callable[[np.ndarray, np.ndarray], None] | None = None,
    spread: Spread = map,
) -> Growth:
    """Grow as the settings say."""
    return grow(
        maps,
        canvas.inside,
        seeds,
        classifier,
        radius=connectivity_radius(canvas, settings),
        threshold=settings.threshold,
        graded=settings.graded_connectivity,
        gap_length=settings.gap_length,
        trust_seeds=not settings.many_seeds,
        record=record,
        spread=spread,
    )
