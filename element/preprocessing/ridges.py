"""Work out how wide an image's vessels are, and whether they are dark or bright.

Noise and texture make about as many dark ridges as bright ones. Vessels are the surplus.
"""

from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from element.preprocessing.ridge_spectrum import RidgeSpectrum, ridge_spectrum
from element.runtime.threads import ParallelMap

Polarity = Literal["dark", "bright"]

_FIRST_PIXELS = 1_000_000  # finer levels are looked at only if they turn out to matter
_PAST_THE_PEAK = 0.6  # of the largest surplus; the next level, cubed, hardly moves the width
_WIDTH_PER_SCALE = 2.85  # calibrated against the widest fifth of expert-labelled vessels
_FALLBACK_WIDTH = 6.0
_MOST_PANELS = 16
# The share of the votes by which bright ridges must lead. Angiograms reach 0.55 to 0.85, and a
# bare choroid in a colour photograph 0.4.
_GREY_LEAD, _COLOUR_LEAD = 0.1, 0.5
_NOISE_CLARITY = 0.0015  # white noise stays under it, and the murkiest retinas over 0.004


class RidgeEstimate(NamedTuple):
    """What the ridges of an image say about its vessels."""

    polarity: Polarity
    vessel_width: float  # of the main vessels, in pixels
    has_ridges: bool  # beyond those of noise


def estimate_polarity_and_width(
    grey: np.ndarray,
    fov: np.ndarray,
    polarity: Polarity | None = None,
    is_red: bool = False,
    parallel_map: ParallelMap = map,
) -> RidgeEstimate:
    """The kind of ridge that is in surplus, and the scale around which that surplus lies.

    An image that `is_red`, as colour photographs are, is presumed to have dark vessels.
    """
    pictures = [(grey[box], fov[box]) for box in _panels(fov)]
    first = max(0, int(np.ceil(np.log2(grey.size / _FIRST_PIXELS))))
    while True:
        spectrum = ridge_spectrum(pictures, first, parallel_map)
        found = polarity or _vote(spectrum, _COLOUR_LEAD if is_red else _GREY_LEAD)
        excess = spectrum.trust * (spectrum.dark - spectrum.bright)
        surplus = np.maximum(excess if found == "dark" else -excess, 0) / spectrum.scale**0.6
        if not first or (surplus.any() and surplus[0] < _PAST_THE_PEAK * surplus.max()):
            break
        first = max(first - 2, 0)
    if not surplus.any():
        return RidgeEstimate(found, _FALLBACK_WIDTH, has_ridges=False)
    has_ridges = bool((abs(excess) > _NOISE_CLARITY * (spectrum.roughness + 1e-3) ** 1.5).any())
    middle = np.exp(np.average(np.log(spectrum.scale), weights=surplus**3))
    return RidgeEstimate(found, float(_WIDTH_PER_SCALE * middle), has_ridges)


def _panels(fov: np.ndarray) -> list[tuple[slice, slice]]:
    """The rectangles between a figure's gutters, which are no rim; or else the whole frame."""
    if fov[: 1 + len(fov) // 20, : 1 + len(fov) // 20].any():  # an aperture leaves the corner dark
        rows, columns = (
            [slice(*ends) for ends in np.flatnonzero(np.diff(np.r_[0, used, 0])).reshape(-1, 2)]
            for used in (fov.any(axis=1), fov.any(axis=0))
        )
        boxes = [box for box in product(rows, columns) if fov[box].any()]
        if 1 < len(boxes) <= _MOST_PANELS and all(
            np.count_nonzero(fov[box]) > 0.99 * fov[box].size for box in boxes
        ):
            return boxes
    return [np.s_[:, :]]


def _vote(spectrum: RidgeSpectrum, lead: float) -> Polarity:
    # Coarse levels weigh more than in the width, or a central reflex could outvote its vessel.
    say = spectrum.trust / spectrum.scale**0.3
    dark, bright = spectrum.dark_votes @ say, spectrum.bright_votes @ say
    return "bright" if bright - dark > lead * (bright + dark) else "dark"
