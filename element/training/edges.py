"""Learn where the labeller puts a vessel's edges, from the images at their own size."""

from collections.abc import Iterable

import numpy as np

from element.features.perceptrons import Perceptron
from element.runtime.threads import ParallelMap
from element.segmentation.edges import Edges
from element.settings import Settings
from element.training.crops import check_both_classes
from element.training.perceptrons import fit_layers
from element.training.scribbles import MAX_EMPHASIS
from element.training.targets import Target

_HIDDEN = (16, 8)
_KEPT = 0.3  # of the base model's weights: edges are the labeller's to decide
_FALSE_LINES = 0.4  # their weight: with more, doubt about a vessel would make it thin
_GENEROUS = 0.25  # a threshold that shows the filter the faintest lines that it may be given


def learn_edge_filter(
    targets: Iterable[Target],
    n_targets: int,
    settings: Settings,
    base: Perceptron | None,
    random: np.random.Generator,
    parallel_map: ParallelMap,
) -> Perceptron:
    """From the pixels beside the centrelines that growth finds in each training image."""
    samples, answers = [], []
    for target in targets:
        centrelines = target.grow(_GENEROUS, parallel_map).centrelines
        assert centrelines is not None and target.prepared.profiles is not None
        edges = Edges(centrelines, target.prepared.profiles)
        band = edges.band()
        pixels, owners = edges.in_image(band), band[:, 2]
        is_within = target.vessel[pixels]
        hits = np.bincount(owners, is_within, len(centrelines.is_vessel)).astype(np.float32)
        is_true = centrelines.lines.smooth(hits, 2)[owners] > 0.3
        # Erased vessels weigh more, which would make the true ones thin.
        weight = np.minimum(target.weight[pixels], MAX_EMPHASIS)
        weight = weight * np.where(is_true, 1, _FALSE_LINES)
        if weight.any():
            count = settings.filter_samples // n_targets
            drawn = random.choice(len(weight), count, p=weight / weight.sum())
            samples.append(edges.features(band[drawn]))
            answers.append(is_within[drawn])
    check_both_classes(np.concatenate([np.zeros(0, bool), *answers]))
    start = base.layers if base else None
    layers = fit_layers(
        np.concatenate(samples), np.concatenate(answers), _HIDDEN, start, _KEPT, settings, random
    )
    return Perceptron(layers)
