"""Fit the forest to the states that growth meets, and calibrate the threshold and cleaning."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from element.cleaning import fit_min_area_fraction
from element.features import FEATURES, connectivity
from element.forest import Forest
from element.growth import Growth
from element.pipeline import connectivity_radius, feature_maps, feature_names, grow_vessels
from element.seeds import find_seeds
from element.settings import PRESETS, Settings
from element.threads import Spread
from element.training.views import View, check_both_classes

_NEGLIGIBLE = 0.0003  # of the forest's importance, for each pixel of a feature's reach
_SELECTION_VIEWS, _SELECTION_SAMPLES = 3, 15_000
_THRESHOLDS = np.linspace(0.35, 0.45, 11)


def fit_forest(
    views: Sequence[View],
    settings: Settings,
    random: np.random.Generator,
    n_jobs: int,
    spread: Spread,
) -> tuple[tuple[str, ...], Forest, dict[View, Growth]]:
    """The grey-level features to keep, the forest, and its growth on views held out from it."""
    held_out = list(views[1::3]) if settings.calibrate else []
    views = [view for view in views if view not in held_out]

    def fit(samples: np.ndarray, answers: np.ndarray) -> RandomForestClassifier:
        check_both_classes(answers)
        sharing: dict = {}
        if settings.filter_stages:
            # The learned filters outdo the other columns so far that each split should be
            # offered one. A lower value of theirs must never help, or growth could flood.
            rising = np.arange(samples.shape[1]) < settings.filter_stages
            sharing = {"max_features": 0.7, "min_samples_leaf": 20, "monotonic_cst": rising * 1}
        seed = random.integers(2**32)
        return RandomForestClassifier(
            settings.trees,
            max_depth=settings.tree_depth,
            n_jobs=n_jobs,
            random_state=seed,
            **sharing,
        ).fit(samples, answers)

    def collect(
        views: Sequence[View], bank: Sequence[str], forest: Forest | None, total: int
    ) -> list[np.ndarray]:
        draw = partial(_draw_states, bank, forest, settings, total / len(views))
        drawn = spread(lambda job: draw(*job), zip(views, random.spawn(len(views)), strict=True))
        return [np.concatenate(part) for part in zip(*drawn, strict=True)]

    bank = tuple(FEATURES)
    if settings.max_bank_features < len(bank):
        trial = fit(*collect(views[:_SELECTION_VIEWS], bank, None, _SELECTION_SAMPLES))
        importance = trial.feature_importances_[settings.filter_stages :][: len(bank)]
        worth = importance / [FEATURES[name].reach + 3 for name in bank]  # wider is slower
        best = np.argsort(-worth, kind="stable")[: settings.max_bank_features]
        bank = tuple(bank[i] for i in sorted(best) if worth[i] > _NEGLIGIBLE)

    forest = None
    for rounds_left in range(settings.growth_rounds, -1, -1):
        # The earlier forests only have to grow much as the last one will.
        total = settings.forest_samples // (3 if rounds_left else 1)
        forest = Forest.from_sklearn(fit(*collect(views, bank, forest, total)))
    assert forest is not None

    def regrow(view: View) -> Growth:
        seeds = find_seeds(view.canvas, settings.many_seeds)
        return grow_vessels(view.canvas, _maps(view, bank), seeds, forest, settings)

    checked = (held_out or views) if settings.calibrate else []
    return bank, forest, dict(zip(checked, spread(regrow, checked), strict=True))


def calibrate(growths: dict[View, Growth], settings: Settings) -> Settings:
    """Choose the threshold and the cleaning fraction with the best Dice."""
    probability, coverage, weight = (
        np.concatenate(part)
        for part in zip(
            *(
                (g.probability.ravel(), v.coverage.ravel(), v.weight.ravel())
                for v, g in growths.items()
            ),
            strict=True,
        )
    )
    hits, band = coverage * weight, np.searchsorted(_THRESHOLDS, probability)

    def above(values: np.ndarray) -> np.ndarray:
        return np.bincount(band, values, len(_THRESHOLDS) + 1)[::-1].cumsum()[::-1][1:]

    dice = above(hits) / (above(weight) + hits.sum() + 1e-9)
    # Dice is flat near its peak; of the near-best, the lowest keeps most thin vessels.
    threshold = _THRESHOLDS[np.argmax(dice >= 0.999 * dice.max())]
    fraction = fit_min_area_fraction(
        (growth.probability > threshold for growth in growths.values()),
        (view.coverage > 0.5 for view in growths),
        (view.weight > 0 for view in growths),
    )
    # One eye with a tidy tree must not license dropping whole branches of others.
    fraction = min(fraction, PRESETS["paper"].min_area_fraction / 2)
    return replace(settings, threshold=round(threshold, 2), min_area_fraction=fraction)


def _maps(view: View, bank: Sequence[str]) -> np.ndarray:
    grey_level = feature_maps(view.canvas, (), bank)
    return np.concatenate([view.beliefs, grey_level]) if view.beliefs else grey_level


def _draw_states(
    bank: Sequence[str],
    forest: Forest | None,
    settings: Settings,
    count: float,
    view: View,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` samples with their answers: met by `forest` as it grows, if there is one."""
    canvas, maps = view.canvas, _maps(view, bank)
    if forest is not None:
        waves: list[tuple[np.ndarray, np.ndarray]] = []
        seeds = find_seeds(canvas, settings.many_seeds)
        grow_vessels(canvas, maps, seeds, forest, settings, lambda *wave: waves.append(wave))
        if waves:
            pixels, samples = (np.concatenate(part) for part in zip(*waves, strict=True))
            drawn = view.draw(pixels, count, random)
            return samples[drawn], view.answers(pixels[drawn], random)

    pixels = np.flatnonzero(canvas.inside)
    pixels = pixels[view.draw(pixels, count, random)]
    n_columns = len(feature_names(len(view.beliefs), bank, settings))
    columns = np.zeros((n_columns, len(pixels)), np.float32)
    columns[: len(maps)] = maps.reshape(len(maps), canvas.inside.size)[:, pixels]
    # The paper reads connectivity from the label. Otherwise it stays blank until there is a
    # forest to grow with: one that has seen the label's would trust it blindly.
    if not settings.growth_rounds:
        links = connectivity.Connectivity(
            canvas.inside.shape, connectivity_radius(canvas, settings)
        )
        links.add(np.flatnonzero(view.coverage > 0.5))
        links.read(pixels, columns[len(maps) :])
    return columns.T, view.answers(pixels, random)
