"""From what growth found at the working scale to a mask at the image's own."""

from typing import NamedTuple

import cv2
import numpy as np

from element.features.perceptrons import Perceptron
from element.morphology.reconnection import Bridge, draw_bridges, find_bridges
from element.preprocessing.retina import RetinalImage
from element.preprocessing.scale import to_image_size
from element.preprocessing.working_image import UNPADDED, WorkingImage
from element.runtime.threads import ParallelMap, together
from element.segmentation.edges import CERTAIN, Edges
from element.segmentation.growth import Growth, centrelines_of
from element.segmentation.line_profiles import LineProfiles
from element.settings import Settings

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


def draw(
    growth: Growth,
    retina: RetinalImage,
    working: WorkingImage,
    profiles: LineProfiles | None,
    unreached: np.ndarray | None,
    edge_filter: Perceptron | None,
    settings: Settings,
    parallel_map: ParallelMap = map,
    seeds: np.ndarray | None = None,
) -> Drawing:
    """Find the edges and the bridges, side by side.

    `profiles` are those of the lines that growth followed, and `unreached` is the last learned
    filter's map, if there are any. A user's `seeds` are vessel even where no centreline passes.
    """
    within, inside = retina.fov[retina.window], working.inside
    followed = growth.centrelines  # both tasks need them

    def find_edges() -> np.ndarray:
        centrelines = followed or centrelines_of(growth, inside, settings.threshold)
        edges = Edges(centrelines, profiles or LineProfiles(centrelines.lines, retina.grey))
        found = edges.probability(edge_filter, parallel_map)
        edges.draw_hairlines(found)
        if seeds is not None:
            sown = np.zeros(inside.shape, np.float32)
            sown.flat[seeds] = 1
            found[to_image_size(sown[UNPADDED], within.shape) > 0.4] = CERTAIN
        return found

    def bridge() -> tuple[list[Bridge], np.ndarray]:
        probability = _filled_in(growth.probability[UNPADDED], unreached, settings.threshold)
        given = growth.mask[UNPADDED], probability, inside[UNPADDED]
        return find_bridges(*given) if settings.reconnect else [], probability

    if settings.centrelines:
        edges, (bridges, probability) = together(parallel_map, find_edges, bridge)
    else:
        bridges, probability = bridge()
        is_vessel = to_image_size(probability, within.shape) > settings.threshold
        edges = is_vessel * np.uint8(CERTAIN)
    return Drawing(edges, bridges, probability, within, settings.edge_tightening)


def _filled_in(grown: np.ndarray, unreached: np.ndarray | None, threshold: float) -> np.ndarray:
    """Where growth never came, the learned filters' estimate, held under the threshold."""
    if unreached is None:
        return np.maximum(grown, 0)
    held = cv2.threshold(unreached[UNPADDED], threshold / 2, 0, cv2.THRESH_TRUNC)[1]
    return cv2.copyTo(grown, (grown >= 0).view(np.uint8), held)
