"""Decide where there are vessels, by growing over every pixel or along centrelines alone."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from element.features import connectivity, course
from element.features.jit import plain_kernel
from element.features.ridge_lines import RidgeLines, find_ridge_lines
from element.features.trail import LineTraits, Trail
from element.preprocessing.working_image import WorkingImage
from element.runtime.threads import ParallelMap
from element.segmentation.waves import Classifier, Recorder, Waves
from element.settings import Settings

_WORTH_A_SECOND_LOOK = 0.05
_SMOOTHING = 0.6  # sigma, in pixels: a forest's answers are ragged from one pixel to the next
_PASSES = 12  # of the same along a centreline


class Centrelines(NamedTuple):
    """The ridge lines that are vessels, and the working pixels that may belong to them."""

    lines: RidgeLines
    is_vessel: np.ndarray  # for each point
    pixels: np.ndarray  # flat indices
    owners: np.ndarray  # the nearest point to each


class Growth:
    """What growth found. Along lines, each part is worked out only when it is first needed."""

    def __init__(
        self,
        find_maps: Callable[[], tuple[np.ndarray, np.ndarray]],
        find_vessels: Callable[[], Centrelines | None] = lambda: None,
    ) -> None:
        self._maps, self._centrelines = cache(find_maps), find_vessels

    @property
    def mask(self) -> np.ndarray:
        return self._maps()[0]

    @property
    def probability(self) -> np.ndarray:
        """Of each pixel; -1 where growth never came."""
        return self._maps()[1]

    @property
    def centrelines(self) -> Centrelines | None:
        """None after growth over every pixel."""
        return self._centrelines()


def grow_vessels(
    working: WorkingImage,
    maps: np.ndarray,
    seeds: np.ndarray,
    classifier: Classifier,
    settings: Settings,
    record: Recorder | None = None,
    parallel_map: ParallelMap = map,
    traits: LineTraits | None = None,
) -> Growth:
    """Grow as the settings say. `traits` are those of `lines_to_follow`, if they are at hand."""
    if traits is None and (lines := lines_to_follow(working, maps, settings)):
        traits = LineTraits(lines, working.image)
    if traits:
        return _grow_along_lines(traits, maps, seeds, classifier, settings, record)
    return grow(
        maps,
        working.inside,
        seeds,
        classifier,
        radius=connectivity_radius(working, settings),
        threshold=settings.threshold,
        graded=settings.graded_connectivity,
        gap_length=settings.gap_length,
        second_look=working.image if settings.second_look else None,
        trust_seeds=not settings.many_seeds,
        record=record,
        parallel_map=parallel_map,
    )


def lines_to_follow(
    working: WorkingImage, maps: np.ndarray, settings: Settings, parallel_map: ParallelMap = map
) -> RidgeLines | None:
    """The ridges of the last learned filter, unless growth visits every pixel."""
    if not settings.grows_along_lines:
        return None
    return find_ridge_lines(maps[settings.filter_stages - 1], working.inside, parallel_map)


def connectivity_radius(working: WorkingImage, settings: Settings) -> float:
    """The paper's 0.7% of the diagonal; or one vessel width, where the scale is known."""
    return max(1.5, settings.working_width or 0.007 * working.diagonal)


def grow(
    features: np.ndarray,
    inside: np.ndarray,
    seeds: np.ndarray,
    classifier: Classifier,
    *,
    radius: float,
    threshold: float = 0.5,
    graded: bool = False,
    gap_length: int = 0,
    second_look: np.ndarray | None = None,
    trust_seeds: bool = True,
    record: Recorder | None = None,
    parallel_map: ParallelMap = map,
) -> Growth:
    """Grow over every pixel. `Waves` has the other parameters.

    Parameters
    ----------
    radius, graded
        The reach of radial connectivity, and whether the classifier also gets the counts.
    second_look : (H, W) ndarray of float32, optional
        The image. With it, the classifier also gets the features of the vessel's course; and when
        growth ends, it judges again each pixel that it did not rule out, now with all sides known.
    """
    probability = np.full(inside.size, -1, np.float32)
    lines = None if second_look is None else course.Course(probability, second_look, radius)
    live = _MaskConnectivity(inside.shape, radius, graded, threshold, lines)
    waves = Waves(features, inside, classifier, live, threshold, gap_length, record, parallel_map)
    seeds = waves.grow(seeds, trust_seeds, probability)
    grid = probability.reshape(inside.shape)
    if lines:
        if len(unsure := np.flatnonzero(probability > _WORTH_A_SECOND_LOOK)):
            probability[unsure] = waves.classify(unsure)
        np.copyto(grid, cv2.GaussianBlur(np.maximum(grid, 0), (0, 0), _SMOOTHING), where=grid >= 0)
        if trust_seeds:
            probability[seeds] = 1
    return Growth(lambda: (grid > np.float32(threshold), grid))


def centrelines_of(growth: Growth, inside: np.ndarray, threshold: float) -> Centrelines:
    """After growth over every pixel, they are the ridges of its own probabilities."""
    lines = find_ridge_lines(np.maximum(growth.probability, 0), inside)
    is_vessel = lines.without_spurs(lines.smooth(lines.evidence, _PASSES) > threshold)
    return Centrelines(lines, is_vessel, *lines.pixels_beside(is_vessel))


class _MaskConnectivity:
    """The paper's connectivity, followed by that of the vessel's course if there is any."""

    def __init__(
        self,
        shape: tuple[int, ...],
        radius: float,
        graded: bool,
        threshold: float,
        lines: course.Course | None,
    ) -> None:
        self._links, self._lines = connectivity.Connectivity(shape, radius), lines
        self._n_links = len(connectivity.GRADED if graded else connectivity.BINARY)
        self._threshold = np.float32(threshold)
        self.n_features = self._n_links + (len(course.NAMES) if lines else 0)

    def read(self, pixels: np.ndarray, out: np.ndarray) -> None:
        self._links.read(pixels, out[: self._n_links])
        if self._lines:
            self._lines.read(pixels, out[self._n_links :])

    def update(self, pixels: np.ndarray, probability: np.ndarray) -> None:
        self._links.add(pixels[probability > self._threshold])


def _grow_along_lines(
    traits: LineTraits,
    maps: np.ndarray,
    seeds: np.ndarray,
    classifier: Classifier,
    settings: Settings,
    record: Recorder | None,
) -> Growth:
    """From the trunk, then from the seeds still left. The waves are too small to share out."""
    lines, trail, cut = traits.lines, Trail(traits), settings.threshold
    on_line = np.zeros_like(lines.region)
    on_line.ravel()[lines.pixels] = True
    probability = np.empty(on_line.size, np.float32)
    probability[lines.pixels] = -1
    waves = Waves(maps, on_line, classifier, trail, cut, settings.gap_length, record, map)
    if settings.many_seeds:
        is_seed = np.zeros(on_line.size, bool)
        is_seed[seeds] = True
        for first in (lines.pixels[traits.is_trunk], lines.pixels):
            waves.grow(first[is_seed[first]], False, probability)
    else:
        beside, owners = lines.pixels_beside(np.ones(len(lines.pixels), bool))
        waves.grow(lines.pixels[np.unique(owners[np.isin(beside, seeds)])], True, probability)

    judged = probability[lines.pixels]
    presence = lines.smooth(np.maximum(judged, 0), _PASSES)
    trail.close_gaps(presence, cut)

    @cache
    def find_vessels() -> Centrelines:
        is_vessel = lines.without_spurs((presence > cut) & (judged >= 0))
        return Centrelines(lines, is_vessel, *lines.pixels_beside(is_vessel))

    def find_maps() -> tuple[np.ndarray, np.ndarray]:
        _, is_vessel, beside, owners = find_vessels()
        probability[:], mask = -1, np.zeros(on_line.size, bool)
        edge = np.float32(settings.edge_threshold)
        _fill_beside(beside, owners, presence, lines.relief.ravel(), edge, mask, probability)
        mask[lines.pixels[is_vessel]] = True
        probability[lines.pixels[judged >= 0]] = presence[judged >= 0]
        if not settings.many_seeds:
            probability[seeds] = mask[seeds] = True
        return mask.reshape(on_line.shape), probability.reshape(on_line.shape)

    return Growth(find_maps, find_vessels)


@plain_kernel
def _fill_beside(
    pixels: np.ndarray,
    owners: np.ndarray,
    presence: np.ndarray,
    evidence: np.ndarray,
    edge_threshold: np.float32,
    mask: np.ndarray,
    probability: np.ndarray,
) -> None:
    for i in range(len(pixels)):
        pixel = np.uint64(pixels[i])
        mask[pixel] = evidence[pixel] > edge_threshold
        probability[pixel] = min(presence[np.uint64(owners[i])], evidence[pixel])
