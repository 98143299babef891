"""What the image itself, at its own size, shows across each ridge line."""

import cv2
import numpy as np

from element.features.profiles import sample_across
from element.features.ridge_lines import RidgeLines
from element.features.steered import MARGIN

_ACROSS = np.linspace(-1, 1, 7, dtype=np.float32)
_BANK = 2.0  # working pixels beyond the half-width
_FINEST = 2.4  # pixels to a working pixel: beyond it, interpolating places an edge as well


class LineProfiles:
    """Of `grey`, the image that was resampled to find the lines. No threshold changes them.

    Attributes
    ----------
    grey : ndarray of float32
        An image that is far finer than the working image is read at a half or a quarter its size.
    scale : float
        Its pixels to a working pixel.
    shape, working_shape
        Of the image as it was given, and of the working image without its margin.
    evidence, level, spread : ndarray of float32
        At each point: the line's evidence, and the mean and the deviation of the greys across it.
    """

    def __init__(self, lines: RidgeLines, grey: np.ndarray) -> None:
        self.shape, self.working_shape = grey.shape, np.subtract(lines.relief.shape, 2 * MARGIN)
        while min(grey.shape / self.working_shape) > _FINEST:
            grey = cv2.resize(grey, [side // 2 for side in grey.shape[::-1]])
        self.grey, self.scale = grey, float(grey.shape[1] / self.working_shape[1])
        steps = lines.normals * ((lines.half_widths + np.float32(_BANK)) * self.scale)
        greys = sample_across(grey, self.placed(lines.points, grey.shape), steps, _ACROSS)
        self.level = greys.mean(axis=0)
        greys -= self.level
        deviation = np.sqrt(np.einsum("ij,ij->j", greys, greys) / len(greys))
        self.evidence, self.spread = lines.smooth(np.stack([lines.evidence, deviation]), 4)

    def placed(self, at: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Places in the working image, as places in a copy of the image that has this shape."""
        down, across = np.divide(shape, self.working_shape).astype(np.float32)
        places = at - np.complex64((MARGIN - 0.5) * (1 + 1j))
        places.real *= down
        places.imag *= across
        places -= np.complex64(0.5 + 0.5j)
        return places
