"""From what growth found at the working scale to a mask at the image's own."""

from typing import NamedTuple

import numpy as np

from element.morphology.reconnection import Bridge, draw_bridges
from element.segmentation.edges import CERTAIN

_COARSE, _FINE = 1.4, 4.0  # pixels to a working pixel, between which edges are drawn ever tighter


class Drawing(NamedTuple):
    """All of the mask of a retina's window that does not depend on the edge threshold."""

    edges: np.ndarray  # each pixel's probability of lying within a vessel, up to CERTAIN
    bridges: list[Bridge]  # at the working scale, where finding them is quick
    working_probability: np.ndarray  # without its margin
    within: np.ndarray  # the field of view
    tightening: float

    def mask(self, edge_threshold: float) -> np.ndarray:
        """It is not yet cleaned."""
        working_shape = self.working_probability.shape
        fineness = np.clip(self.within.shape[1] / working_shape[1], _COARSE, _FINE) / _COARSE
        odds = edge_threshold / (1 - edge_threshold) * fineness**self.tightening
        mask = self.edges > np.uint8(CERTAIN * odds / (1 + odds))
        mask &= self.within
        draw_bridges(mask, self.bridges, self.within, found_at=working_shape)
        return mask
