"""Fit the classifier to the states that growth meets, and calibrate the threshold and cleaning."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from element.canvas import Canvas
from element.classifiers.fitting import ClassifierChoice, Fitted, fit_classifier, random_forest
from element.cleaning import STRAY_FRACTION, fit_min_area_fraction
from element.features import FEATURES, compute_features, connectivity
from element.growth import Growth
from element.pipeline import connectivity_radius, feature_names, grow_vessels
from element.reconnection import reconnect
from element.seeds import find_seeds
from element.settings import PRESETS, Settings
from element.threads import Spread
from element.training.views import View, check_both_classes

MapsOf = Callable[[View], np.ndarray]  # every column but connectivity

_NEGLIGIBLE = 0.0003  # of the forest's importance, for each pixel of a feature's reach
_SELECTION_VIEWS, _SELECTION_SAMPLES = 3, 15_000
_USUAL_DIAGONAL = 1000  # of a 45° photograph at the usual working width
_THRESHOLDS = np.linspace(0.3, 0.5, 21)


def fit_grower(
    views: Sequence[View],
    settings: Settings,
    choice: ClassifierChoice,
    random: np.random.Generator,
    n_jobs: int,
    spread: Spread,
) -> tuple[tuple[str, ...], Fitted, dict[View, Growth]]:
    """The grey-level features to keep, the classifier, and its growth on views held out from it."""
    held_out = list(views[1::3]) if settings.calibrate else []
    views = [view for view in views if view not in held_out]
    bank = _choose_bank(views, settings, random, n_jobs, spread)
    maps_of = partial(_maps, bank)
    grower = fit_to_growth(views, maps_of, settings, choice, random, n_jobs, spread)[0]

    def regrow(view: View) -> Growth:
        seeds = find_seeds(view.canvas, settings.many_seeds)
        return grow_vessels(view.canvas, maps_of(view), seeds, grower, settings)

    checked = (held_out or views) if settings.calibrate else []
    return bank, grower, dict(zip(checked, spread(regrow, checked), strict=True))


def fit_to_growth(
    views: Sequence[View],
    maps_of: MapsOf,
    settings: Settings,
    choice: ClassifierChoice,
    random: np.random.Generator,
    n_jobs: int = 1,
    spread: Spread = map,
) -> tuple[Fitted, np.ndarray, np.ndarray]:
    """Fit, grow, record and refit. Returns the classifier, and its last samples and answers."""
    grower = None
    for rounds_left in range(settings.growth_rounds, -1, -1):
        # The earlier classifiers only have to grow much as the last one will.
        total = settings.forest_samples // (3 if rounds_left else 1)
        samples, answers = _collect(views, maps_of, grower, settings, total, random, spread)
        seed = int(random.integers(2**32))
        grower = fit_classifier(choice, samples, answers, settings, seed, n_jobs)
    assert grower is not None
    return grower, samples, answers


def record_growth(
    canvas: Canvas, maps: np.ndarray, grower: Fitted, settings: Settings
) -> tuple[Growth, np.ndarray, np.ndarray]:
    """Grow; also return the flat index of each pixel classified, and the sample that was seen."""
    waves = [(np.empty(0, np.int64), np.empty((0, grower.n_features), np.float32))]
    seeds = find_seeds(canvas, settings.many_seeds)
    growth = grow_vessels(canvas, maps, seeds, grower, settings, lambda *wave: waves.append(wave))
    pixels, samples = (np.concatenate(part) for part in zip(*waves, strict=True))
    return growth, pixels, samples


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
    # Dice is flat near its peak, so one label places it poorly: meet the usual value half-way.
    threshold = (_THRESHOLDS[dice.argmax()] + settings.threshold) / 2

    def uncleaned(growth: Growth) -> np.ndarray:
        mask, probability = growth.probability > threshold, growth.probability.clip(0, 1)
        return reconnect(mask, probability=probability) if settings.reconnect else mask

    fraction = fit_min_area_fraction(
        map(uncleaned, growths.values()),
        (view.coverage > 0.5 for view in growths),
        (view.weight > 0 for view in growths),
    )
    # One eye with a tidy tree must not license dropping whole branches of others; and in a
    # larger tree the same fraction is a larger area.
    diagonal = np.median([view.canvas.diagonal for view in growths])
    scale = min(1, _USUAL_DIAGONAL / diagonal) ** 2
    gentlest = STRAY_FRACTION if settings.reconnect else 0
    fraction = np.clip(fraction, scale * gentlest, scale * PRESETS["paper"].min_area_fraction / 2)
    return replace(settings, threshold=round(threshold, 2), min_area_fraction=fraction)


def _choose_bank(
    views: Sequence[View],
    settings: Settings,
    random: np.random.Generator,
    n_jobs: int,
    spread: Spread,
) -> tuple[str, ...]:
    """By a forest's importances, whichever classifier then uses them."""
    bank = tuple(FEATURES)
    if settings.max_bank_features == len(bank):
        return bank
    few, maps_of = views[:_SELECTION_VIEWS], partial(_maps, bank)
    samples, answers = _collect(few, maps_of, None, settings, _SELECTION_SAMPLES, random, spread)
    trial = random_forest(settings, samples.shape[1], n_jobs)
    trial.set_params(random_state=random.integers(2**32)).fit(samples, answers)
    importance = trial.feature_importances_[settings.filter_stages :][: len(bank)]
    worth = importance / [FEATURES[name].reach + 3 for name in bank]  # wider is slower
    best = np.argsort(-worth, kind="stable")[: settings.max_bank_features]
    return tuple(bank[i] for i in sorted(best) if worth[i] > _NEGLIGIBLE)


def _maps(bank: Sequence[str], view: View) -> np.ndarray:
    # Filled in place: for a large view, a copy of all 35 maps would be the peak of memory.
    image, n_stages = view.canvas.image, len(view.beliefs)
    maps = np.empty((n_stages + len(bank), *image.shape), np.float32)
    for stage, belief in enumerate(view.beliefs):
        maps[stage] = belief
    compute_features(image, [FEATURES[name] for name in bank], maps[n_stages:])
    return maps


def _collect(
    views: Sequence[View],
    maps_of: MapsOf,
    grower: Fitted | None,
    settings: Settings,
    total: int,
    random: np.random.Generator,
    spread: Spread,
) -> tuple[np.ndarray, np.ndarray]:
    draw = partial(_draw_states, maps_of, grower, settings, total / len(views))
    drawn = spread(lambda job: draw(*job), zip(views, random.spawn(len(views)), strict=True))
    samples, answers = (np.concatenate(part) for part in zip(*drawn, strict=True))
    check_both_classes(answers)
    return samples, answers


def _draw_states(
    maps_of: MapsOf,
    grower: Fitted | None,
    settings: Settings,
    count: float,
    view: View,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` samples with their answers: met by `grower` as it grows, if there is one."""
    canvas, maps = view.canvas, maps_of(view)
    if grower is not None:
        pixels, samples = record_growth(canvas, maps, grower, settings)[1:]
        if len(pixels):
            drawn = view.draw(pixels, count, random)
            return samples[drawn], view.answers(pixels[drawn], random)

    pixels = np.flatnonzero(canvas.inside)
    pixels = pixels[view.draw(pixels, count, random)]
    n_columns = len(maps) + len(feature_names(0, (), settings))
    columns = np.zeros((n_columns, len(pixels)), np.float32)
    columns[: len(maps)] = maps.reshape(len(maps), canvas.inside.size)[:, pixels]
    # The paper reads connectivity from the label. Otherwise it stays blank until there is a
    # classifier to grow with: one that has seen the label's would trust it blindly.
    if not settings.growth_rounds:
        links = connectivity.Connectivity(
            canvas.inside.shape, connectivity_radius(canvas, settings)
        )
        links.add(np.flatnonzero(view.coverage > 0.5))
        links.read(pixels, columns[len(maps) :])
    return columns.T, view.answers(pixels, random)
