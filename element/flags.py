"""Notice results that should not be taken at face value."""

from collections.abc import Callable

import cv2
import numpy as np

from element.scene import Scene

NO_VESSELS = "no vessels found: the image looks blank, or like noise"
EARLY_FRAME = "early angiogram frame: dark, unfilled vessels lie beside the bright ones"
ODD_DENSITY = "implausible vessel density"

_PLAUSIBLE_DENSITY = (0.02, 0.3)
_FILLED_DENSITY = 0.1  # a denser angiogram is past its early phase


def shows_vessels(scene: Scene, probability: np.ndarray, threshold: float, width: float) -> bool:
    """Whether growth found more than noise gives: short, hesitant scraps, or a flood.

    `width` is the vessels' at the scale of `probability`.
    """
    grown = probability > threshold
    if not (scene.has_ridges and 0 < np.count_nonzero(grown) < 0.6 * grown.size):
        return False
    if cv2.mean(probability, grown.view(np.uint8))[0] > 0.7:
        return True
    return bool(_spans_and_areas(grown)[0].max() > 30 * width)


def is_early_frame(
    bright: np.ndarray, inside: np.ndarray, find_dark: Callable[[], np.ndarray], width: float
) -> bool:
    """Whether long dark vessels run clear of the bright ones, as veins do before the dye comes."""
    bright_area = np.count_nonzero(bright)
    if not 0 < bright_area < _FILLED_DENSITY * np.count_nonzero(inside):
        return False
    clear = cv2.distanceTransform((~bright).view(np.uint8), cv2.DIST_L2, 5) > width
    spans, areas = _spans_and_areas(find_dark() & clear)
    return bool(areas[spans > 10 * width].sum() > 0.05 * bright_area)


def density_flags(mask: np.ndarray, fov: np.ndarray) -> tuple[str, ...]:
    """Flag a mask that is empty, or far sparser or denser than a retina's vessels."""
    density = np.count_nonzero(mask) / np.count_nonzero(fov)
    if not density:
        return (NO_VESSELS,)
    return () if _PLAUSIBLE_DENSITY[0] <= density <= _PLAUSIBLE_DENSITY[1] else (ODD_DENSITY,)


def _spans_and_areas(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's bounding diagonal, and its area."""
    stats = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:]
    spans = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    return spans, stats[:, cv2.CC_STAT_AREA]
