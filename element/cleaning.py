"""Drop small connected components (Dulau et al., section III-C)."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import cv2
import numpy as np

from element.arrays import as_mask
from element.errors import InputError
from element.scores import within_region

# Gains nearly as much Dice as a fitted fraction; the paper's 0.0103 also drops whole branches.
GENTLE_FRACTION = 0.001
# What reconnection leaves detached at this size adds nothing to Dice, and clutters the tree.
STRAY_FRACTION = 0.003


def clean(mask: np.ndarray, min_area_fraction: float = GENTLE_FRACTION) -> np.ndarray:
    """Drop the 8-connected components that are under a fraction of the largest one's area.

    Parameters
    ----------
    mask : (H, W) array
        Vessels, white on black.
    min_area_fraction : float, default 0.001
        From 0, which keeps everything, to 1, which keeps the largest component.

    Returns
    -------
    (H, W) bool array
        A new mask.
    """
    if not 0 <= min_area_fraction <= 1:
        raise InputError(f"the minimum area fraction must be from 0 to 1, not {min_area_fraction}")
    mask = as_mask(mask).copy()
    pixels, component, area = _components(mask)
    small = area / area.max(initial=1) < min_area_fraction
    mask.ravel()[pixels[small[component]]] = False
    return mask


def fit_min_area_fraction(
    masks: Iterable[np.ndarray],
    truths: Iterable[np.ndarray],
    regions: Iterable[np.ndarray | None] | None = None,
) -> float:
    """Find the fraction at which `clean` gives the best mean Dice: the paper's BestDice sweep.

    Parameters
    ----------
    masks, truths : iterables of (H, W) arrays
        Uncleaned masks and their labels. Each is read once.
    regions : iterable of (H, W) arrays or None, optional
        Pixels outside a mask's region do not count towards its Dice.

    Returns
    -------
    float
        The gentlest of the best fractions; 0 if cleaning gains nothing.
    """
    sweeps = [
        sweep(mask, truth, region)
        for (mask, truth), region in zip(
            zip(masks, truths, strict=True),
            repeat(None) if regions is None else regions,
            strict=regions is not None,
        )
    ]
    return best_fraction(sweeps)


def best_fraction(sweeps: Sequence[np.ndarray]) -> float:
    """The gentlest fraction with the best mean Dice, given each mask's `sweep`."""
    if not sweeps:
        raise InputError("fitting the minimum area fraction needs at least one mask and label")
    fraction, gain, half_pixel = np.concatenate(sweeps, axis=1)
    # Components of the same relative area can only be dropped together.
    steps, first, step = np.unique(fraction, return_index=True, return_inverse=True)
    total_gain = np.r_[0, np.bincount(step, gain).cumsum()]
    dropped = np.argmax(total_gain >= total_gain.max() - 1e-12)
    if dropped == 0:
        return 0.0
    # Just above the last dropped component, with enough room to survive rounding.
    last, following = np.r_[steps, 1][dropped - 1 : dropped + 1]
    return float(min(last + half_pixel[first[dropped - 1]], (last + following) / 2))


def _components(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The flat index and the component of each vessel pixel, and each component's area."""
    _, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)
    pixels = np.flatnonzero(mask)
    component = labels.ravel()[pixels] - 1
    return pixels, component, np.bincount(component)


def sweep(mask: np.ndarray, truth: np.ndarray, region: np.ndarray | None) -> np.ndarray:
    """Drop components from the smallest up. Rows: relative area, gain in Dice, half a pixel."""
    _, truth, region = within_region(mask, truth, region)
    pixels, component, area = _components(as_mask(mask))
    order = np.argsort(area)

    def remaining(counted: np.ndarray) -> np.ndarray:
        counts = np.bincount(component, counted.ravel()[pixels])[order]
        return counts[::-1].cumsum()[::-1]

    total = remaining(region) + np.count_nonzero(truth)
    dice = np.divide(2 * remaining(truth), total, out=np.ones(len(total)), where=total > 0)
    largest = area.max(initial=1)
    fraction = area[order][:-1] / largest
    steps = np.array([fraction, np.diff(dice), np.full_like(fraction, 0.5 / largest)])
    return steps[:, fraction < 1]
