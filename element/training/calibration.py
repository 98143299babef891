"""Fit the thresholds and the cleaning, so that masks have the length and widths of the labels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.interpolate import RectBivariateSpline

from element.morphology.centrelines import find_centrelines
from element.morphology.cleaning import STRAY_FRACTION, clean
from element.runtime.threads import ParallelMap
from element.scores.best_dice import best_fraction, sweep
from element.settings import PRESETS, Settings
from element.training.targets import Target

_USUAL_DIAGONAL = 1000  # of a 45° photograph at the usual working width
_THRESHOLDS = (0.13, 0.33, 0.55, 0.78)
_EDGE_THRESHOLDS = (0.2, 0.38, 0.55, 0.74)
_MIDDLE = 1  # the index of the likeliest of each
# The least and the most that a mask may have, as a share of the label's. Within these, Dice
# decides. They lean upwards, since drawing too little costs other eyes more than too much.
_LENGTH, _CALIBRE, _AREA = (0.96, 1.08), (0.96, 1.08), (1.025, 1.04)
_STRICTNESS = 0.5  # the Dice that is worth giving up for each share beyond them
_THOROUGHNESS = 0.06  # and for each share of the length that is missing within them


def calibrate(targets: Iterable[Target], settings: Settings, parallel_map: ParallelMap) -> Settings:
    """Try a grid of thresholds on each image, and interpolate the best between them."""
    gentlest = STRAY_FRACTION if settings.reconnect else 0
    # Sums of the hits, the area and the length: of the masks, and of the labels.
    found, true = np.zeros((3, len(_THRESHOLDS), len(_EDGE_THRESHOLDS))), np.zeros(3)
    sweeps, scales, shares = [], [], []
    for target in targets:
        # In a larger tree, the same fraction is a larger area.
        scales.append(min(1, _USUAL_DIAGONAL / target.prepared.working.diagonal) ** 2)
        attempt = partial(_attempt, target, scales[-1] * gentlest)
        totals, own_sweeps = zip(*parallel_map(attempt, _THRESHOLDS), strict=True)
        found += np.stack(totals, axis=1)
        true += [*_areas(target.vessel, target), _length(target.vessel, target)]
        sweeps.append(own_sweeps[_MIDDLE])
        shares.append(target.share)
    # One eye with a tidy tree must not license dropping whole branches of others.
    limits = np.median(scales) * np.array([gentlest, PRESETS["paper"].min_area_fraction / 2])
    threshold, edge_threshold = _best_thresholds(found, true)
    return replace(
        settings,
        threshold=threshold,
        edge_threshold=edge_threshold if settings.centrelines else settings.edge_threshold,
        min_area_fraction=np.clip(best_fraction(sweeps), *limits) * np.median(shares),
    )


def _attempt(target: Target, fraction: float, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The hits, area and length at each edge threshold; and a sweep of the cleaning."""
    growth, prepared = target.grow(threshold), target.prepared
    trial = replace(prepared.settings, threshold=threshold)
    drawing = prepared.draw(growth, trial)
    totals = np.empty((3, len(_EDGE_THRESHOLDS)))
    for index, edge_threshold in enumerate(_EDGE_THRESHOLDS):
        mask = drawing.mask(edge_threshold)
        cleaned = clean(mask, fraction)
        totals[:2, index] = _areas(cleaned, target)
        if index == _MIDDLE:  # edges hardly change the length, which is slow to measure
            totals[2] = _length(cleaned, target)
            steps = sweep(mask, target.vessel, target.weight > 0)
    return totals, steps


def _areas(mask: np.ndarray, target: Target) -> list[int]:
    mask = mask & (target.weight > 0)
    return [int(np.count_nonzero(part)) for part in (mask & target.vessel, mask)]


def _length(mask: np.ndarray, target: Target) -> float:
    return sum(trace.length for trace in find_centrelines(mask & (target.weight > 0)).traces)


def _best_thresholds(found: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    axes = _THRESHOLDS, _EDGE_THRESHOLDS
    fine = [np.arange(round(100 * axis[0]), round(100 * axis[-1]) + 1) / 100 for axis in axes]
    hits, area, length = (
        np.maximum(RectBivariateSpline(*axes, share, kx=2, ky=2)(*fine), 1e-9)
        for share in found / np.maximum(true, 1)[:, None, None]
    )
    merit = 2 * hits / (area + 1) - _THOROUGHNESS * np.maximum(1.02 - length, 0)
    for share, limits in ((length, _LENGTH), (area / length, _CALIBRE), (area, _AREA)):
        merit -= _STRICTNESS * abs(share - np.clip(share, *limits))
    row, column = np.unravel_index(merit.argmax(), merit.shape)
    return float(fine[0][row]), float(fine[1][column])
