"""What the image's profiles across the vessels say about its focus, contrast and noise."""

import math
from typing import NamedTuple

import numpy as np

from element.features.jit import inner_kernel, plain_kernel
from element.quality.sections import SAMPLES_PER_WIDTH, Sections, quantile, read_profiles

_PIXEL_BLUR = 3.0  # px²: the squared width that sampling and interpolation alone give a hairline
_LEAST_NOISE = 0.2  # grey levels: about what rounding leaves
_TWIG = 0.3  # of the deep vessels' depth: one model draws such faint ones, and another does not
_FEWEST = 15  # sections by which to judge a direction


class Profiles(NamedTuple):
    """A value for each section but the faintest, in pixels or in grey levels."""

    background: np.ndarray
    depth: np.ndarray
    width: np.ndarray  # at half the depth
    edge: np.ndarray  # the run in which the steepest slope would climb the whole depth
    step: np.ndarray  # from one bank to the other
    clutter: np.ndarray  # how much the background varies further out
    beading: np.ndarray  # how much the vessel varies along its length
    noise: np.ndarray
    angle: np.ndarray  # of the vessel, in radians

    @classmethod
    def of(cls, grey: np.ndarray, sections: Sections) -> "Profiles":
        """`grey` has dark vessels."""
        values = np.empty((len(cls._fields), len(sections.points)))
        cuts = read_profiles(grey, sections)
        _describe(cuts, sections.main_width / SAMPLES_PER_WIDTH, np.empty(cuts.shape[2]), values)
        values[-1], depth = sections.angles, values[1]
        return cls(*values[:, depth >= _TWIG * quantile(depth, 0.85)])

    def blur(self) -> float:
        """The finest detail over the main vessels' width.

        A sharp image has thin vessels, or steep edges on its deep ones. Blur leaves neither.
        """
        valleys = self._valleys()
        if not valleys.any():
            return 0
        depth, width, edge = self.depth[valleys], self.width[valleys], self.edge[valleys]
        finest = min(quantile(width, 0.2), quantile(edge[depth >= quantile(depth, 0.5)], 0.5))
        return max(finest**2 - _PIXEL_BLUR, 0) ** 0.5 / quantile(width, 0.85)

    def smear(self) -> float:
        """How many times softer the vessels are in one direction than in another."""
        directions = (
            self._valleys() & (np.cos(2 * self.angle - turn * np.pi / 2) > 0.5) for turn in range(4)
        )
        softness = [
            max(quantile(self.edge[some], 0.5), quantile(self.width[some], 0.2))
            for some in directions
            if np.count_nonzero(some) > _FEWEST
        ]
        return max(softness) / min(softness) if softness else 1

    def contrast(self) -> float:
        """Weber's, of the deeper vessels."""
        return quantile(self.depth / (self.background + 1), 0.7)

    def contrast_to_noise(self) -> float:
        """Noise matters less the more pixels there are across a vessel."""
        noise = quantile(self.noise, 0.5) + _LEAST_NOISE
        return quantile(self.depth, 0.7) / noise * quantile(self.width, 0.85) ** 0.5

    def relative(self, values: np.ndarray) -> float:
        """The typical value, in units of each section's depth."""
        return quantile(values / self.depth, 0.5)

    def _valleys(self) -> np.ndarray:
        """A section on a slope, such as the rim or a ragged mask's edge, has no true width."""
        return self.step < self.depth


@plain_kernel
def _describe(cuts: np.ndarray, spacing: float, profile: np.ndarray, out: np.ndarray) -> None:
    """Fill a column of `out` for each section, in the order of the fields of `Profiles`."""
    n_cuts, n_samples = cuts.shape[1], cuts.shape[2]
    middle, quarter = n_samples // 2, SAMPLES_PER_WIDTH // 4
    for i in range(len(cuts)):
        floor, left, right = math.inf, -math.inf, -math.inf
        for k in range(n_samples):
            level = 0.0
            for j in range(n_cuts):
                level += cuts[i, j, k]
            profile[k] = level = level / n_cuts
            if abs(k - middle) <= quarter:
                floor = min(floor, level)
            elif abs(k - middle) <= 5 * quarter:
                left, right = (max(left, level), right) if k < middle else (left, max(right, level))
        half = (min(left, right) + floor) / 2
        width, slope, clutter = 0.0, 1e-6, 0.0
        for way in range(-1, 2, 2):
            k = quarter
            while k < middle and profile[middle + way * k] <= half:
                k += 1
            inner = profile[middle + way * (k - 1)]
            rise = max(profile[middle + way * k] - inner, 1e-6)
            width += k - 1 + min(max((half - inner) / rise, 0.0), 1.0)
            steepest = 0.0
            for k in range(middle, middle + way * SAMPLES_PER_WIDTH, way):
                steepest = max(steepest, abs(profile[k + way] - profile[k]))
            slope += steepest / 2
            first = 0 if way < 0 else n_samples - SAMPLES_PER_WIDTH
            clutter += _deviation(profile[first : first + SAMPLES_PER_WIDTH])
        noise = 0.0
        for j in range(1, n_cuts - 1):
            for k in range(-SAMPLES_PER_WIDTH, SAMPLES_PER_WIDTH):  # the two outer ends
                noise += abs(cuts[i, j, k] - (cuts[i, j - 1, k] + cuts[i, j + 1, k]) / 2)
        for j in range(n_cuts):
            profile[j] = 0
            for k in range(middle - quarter, middle + quarter + 1):
                profile[j] += cuts[i, j, k] / (2 * quarter + 1)
        depth = max((left + right) / 2 - floor, 1e-3)
        out[0, i], out[1, i] = (left + right) / 2, depth
        out[2, i], out[3, i] = width * spacing, depth / slope * spacing
        out[4, i], out[5, i], out[6, i] = abs(left - right), clutter, _deviation(profile[:n_cuts])
        out[7, i] = noise / (2 * SAMPLES_PER_WIDTH * (n_cuts - 2))


@inner_kernel
def _deviation(values: np.ndarray) -> float:
    total = squares = 0.0
    for i in range(len(values)):
        total, squares = total + values[i], squares + values[i] * values[i]
    return math.sqrt(abs(squares * len(values) - total * total)) / len(values)
