"""Cut across a few hundred of the vessels that were found, and read the image along each cut."""

import math
from typing import NamedTuple

import numpy as np

from element.features.jit import inner_kernel, plain_kernel
from element.features.profiles import sample_across

SAMPLES_PER_WIDTH = 8
_REACH = 2  # of a profile to either side, in main vessels' widths
_ALONG = (-0.6, -0.3, 0.0, 0.3, 0.6)  # its parallel cuts, in the same unit
_WANTED = 500  # sections: enough for steady quantiles
_TURNS = np.arange(8) * np.pi / 8
_SINES, _COSINES = np.sin(_TURNS), np.cos(_TURNS)
_STRAIGHT = 15  # main vessels' widths, for which a vessel keeps its direction


class Sections(NamedTuple):
    """Places on the mask's centreline, spread evenly over its length."""

    points: np.ndarray  # (n, 2): row, column
    angles: np.ndarray  # along the vessel, from the direction of rising columns
    widths: np.ndarray  # of the mask
    lengths: np.ndarray  # of the longest straight chord through the point
    spacing: int  # about the length of vessel that each stands for
    main_width: float  # of the main vessels: the unit in which profiles are read

    @property
    def length(self) -> int:
        """Roughly, of the whole centreline."""
        return len(self.points) * self.spacing

    def blob_share(self) -> float:
        """The share of the sections at which the mask is hardly longer than wide."""
        at_the_ends = 2 * self.main_width / self.spacing  # even of one perfect vessel
        blobs = np.count_nonzero(self.lengths < 3 * self.widths)
        return max(blobs - at_the_ends, 0) / len(self.widths)

    def alignment(self) -> float:
        """How far the vessels keep to one direction, or to two at right angles; 0 to 1."""
        doubled = np.exp(2j * self.angles)
        resultant = max(abs(doubled.mean()), abs((doubled**2).mean()))
        by_chance = _STRAIGHT * self.main_width / self.length
        return float(max(resultant**2 - by_chance, 0) ** 0.5)


def quantile(values: np.ndarray, share: float) -> float:
    """The nearest rank. NumPy's own takes ten times as long on so few values."""
    rank = int(share * len(values))
    values = values.copy()
    values.partition(rank)
    return float(values[rank])


def find_sections(mask: np.ndarray, width: float) -> Sections:
    """Where a grid of lines crosses the mask. `width` is that of the main vessels."""
    length = np.count_nonzero(mask) / (0.7 * width)
    spacing = max(2, round(length / _WANTED))
    found = np.empty((4 * _WANTED, 5), np.float32)
    found = found[: _cross(mask, spacing, max(1, int(width / 6)), 4.0 * width, found)]
    angles, widths, lengths = found[:, 2:].T
    return Sections(found[:, :2], angles, widths, lengths, spacing, width)


def read_profiles(grey: np.ndarray, sections: Sections) -> np.ndarray:
    """Grey levels with shape (sections, parallel cuts, samples across)."""
    width = sections.main_width
    across = np.linspace(-_REACH, _REACH, 2 * _REACH * SAMPLES_PER_WIDTH + 1) * width
    ahead = np.sin(sections.angles) + np.complex64(1j) * np.cos(sections.angles)
    along = np.outer(ahead, (width * np.array(_ALONG)).astype(np.float32))
    middles = np.ascontiguousarray(sections.points).view(np.complex64) + along
    normals = np.repeat(ahead * np.complex64(-1j), len(_ALONG))
    profiles = sample_across(grey, middles.ravel(), normals, across.astype(np.float32))
    return np.ascontiguousarray(profiles.T).reshape(*middles.shape, len(across))


@plain_kernel
def _cross(mask: np.ndarray, spacing: int, step: int, reach: float, out: np.ndarray) -> int:
    """Fill `out` with the row, column, angle, width and length at each crossing; count them."""
    count = 0
    for axis in range(2):
        for line in range(spacing // 2, mask.shape[axis], spacing):
            start, end = -1, mask.shape[1 - axis]
            for place in range(0, end + step, step):
                if place < end and (mask[place, line] if axis else mask[line, place]):
                    start = place if start < 0 else start
                    continue
                if start < 0:
                    continue
                middle, start = (start + place - step) / 2, -1
                y, x = (middle, float(line)) if axis else (float(line), middle)
                doubled_sine, doubled_cosine, shortest, longest = 0.0, 0.0, len(mask) + end, 0
                for k in range(len(_SINES)):
                    sine, cosine = _SINES[k], _COSINES[k]
                    chord = _chord(mask, y, x, step * sine, step * cosine, reach / step)
                    doubled_sine += chord * 2 * sine * cosine
                    doubled_cosine += chord * (cosine * cosine - sine * sine)
                    shortest, longest = min(shortest, chord), max(longest, chord)
                # Each vessel is left to the lines that cross it more squarely.
                if (doubled_cosine > 0) == (axis == 1) and count < len(out):
                    out[count, 0], out[count, 1] = y, x
                    out[count, 2] = math.atan2(doubled_sine, doubled_cosine) / 2
                    out[count, 3], out[count, 4] = step * shortest, step * longest
                    count += 1
    return count


@inner_kernel
def _chord(mask: np.ndarray, y: float, x: float, dy: float, dx: float, limit: float) -> int:
    """The number of steps that stay on the mask, both ways from a point."""
    steps = 1
    for sign in range(-1, 2, 2):
        for i in range(1, int(limit) + 1):
            row, column = int(y + sign * i * dy + 1.5) - 1, int(x + sign * i * dx + 1.5) - 1
            if not (0 <= row < mask.shape[0] and 0 <= column < mask.shape[1] and mask[row, column]):
                break
            steps += 1
    return steps
