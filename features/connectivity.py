"""Features of the vessel mask as it grows (ELEMENT, section III-A1)."""

import numpy as np

from .jit import kernel

BINARY = ("connectivity_immediate", "connectivity_radial")
GRADED = (*BINARY, "connectivity_immediate_count", "connectivity_radial_count")


class Connectivity:
    """Counts the vessel pixels among each pixel's 8 neighbours, and within a radius of it.

    Pixels are flat indices into an image of `shape`. A pixel does not count itself.
    """

    def __init__(self, shape: tuple[int, ...], radius: float) -> None:
        rows = np.arange(-int(radius), int(radius) + 1)
        self._disc = np.sqrt(radius**2 - rows**2).astype(np.int64)  # half-widths, row by row
        self._immediate = np.zeros(shape, np.int16)
        self._radial = np.zeros(shape, np.int16)

    def add(self, pixels: np.ndarray) -> None:
        """Record new vessel pixels."""
        _count_around(self._immediate, pixels, _SQUARE)
        _count_around(self._radial, pixels, self._disc)

    def read(self, pixels: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, of shape (2 or 4, pixels), with the features named in BINARY or GRADED."""
        _read(self._immediate.ravel(), self._radial.ravel(), pixels, out)


_SQUARE = np.ones(3, np.int64)


@kernel
def _count_around(counts: np.ndarray, pixels: np.ndarray, half_widths: np.ndarray) -> None:
    height, width = counts.shape
    radius = len(half_widths) // 2
    for pixel in pixels:
        y, x = pixel // width, pixel % width
        for row in range(max(y - radius, 0), min(y + radius + 1, height)):
            half = half_widths[row - y + radius]
            for column in range(max(x - half, 0), min(x + half + 1, width)):
                counts[np.uint64(row), np.uint64(column)] += 1
        counts[y, x] -= 1


@kernel
def _read(immediate: np.ndarray, radial: np.ndarray, pixels: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(pixels)):
        near, far = immediate[pixels[i]], radial[pixels[i]]
        out[0, i], out[1, i] = near > 0, far > 0
        if len(out) > 2:
            out[2, i], out[3, i] = near, far
