"""One image's way from array to mask."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from element.features.ridge_lines import RidgeLines
from element.features.trail import LineTraits
from element.inputs.images import as_image
from element.morphology.cleaning import clean
from element.morphology.reconnection import Bridge, find_bridges
from element.preprocessing.orientation import Turn
from element.preprocessing.retina import RetinalImage, inspect_upright
from element.preprocessing.scale import to_image_size, working_zoom
from element.preprocessing.working_image import UNPADDED, WorkingImage, make_working_image
from element.runtime.threads import ParallelMap, threads, together
from element.segmentation.dark_vessels import find_dark_vessels
from element.segmentation.drawing import Drawing
from element.segmentation.edges import CERTAIN, Edges
from element.segmentation.feature_maps import feature_maps
from element.segmentation.flags import Review
from element.segmentation.growth import Growth, centrelines_of, grow_vessels, lines_to_follow
from element.segmentation.line_profiles import LineProfiles
from element.segmentation.parts import FittedParts
from element.segmentation.result import Segmentation
from element.segmentation.seeds import find_seeds, place_seeds
from element.settings import Settings

_NO_TURN = Turn()


def run_pipeline(
    parts: FittedParts,
    image: ArrayLike,
    fov: ArrayLike | None,
    polarity: str,
    vessel_width: float | None,
    parallel_map: ParallelMap,
) -> "PreparedImage":
    """The first half of the way, which serves for any seeds and threshold."""
    turn, pixels, retina = inspect_upright(
        as_image(image), fov, polarity, vessel_width, parallel_map
    )
    zoom = working_zoom(retina, parts.settings.working_width, parts.camera)
    return prepare_retina(parts, pixels, retina, fov is not None, zoom, parallel_map, turn)


def prepare_retina(
    parts: FittedParts,
    pixels: np.ndarray,
    retina: RetinalImage,
    fov_is_given: bool,
    zoom: float,
    parallel_map: ParallelMap,
    turn: Turn = _NO_TURN,
) -> "PreparedImage":
    """The same, for an image that has been given this `turn`, and inspected."""
    settings = parts.settings
    working = make_working_image(retina, zoom, settings.normalise, parallel_map=parallel_map)
    maps = feature_maps(working, parts.stages, parts.bank, parallel_map)
    lines, seeds = together(
        parallel_map,
        partial(lines_to_follow, working, maps, settings, parallel_map),
        partial(find_seeds, working, settings, parallel_map),
    )
    traits = profiles = None
    if lines:
        steps = partial(LineTraits, lines, working.image), partial(LineProfiles, lines, retina.grey)
        traits, profiles = together(parallel_map, *steps)
    given = pixels, fov_is_given, zoom
    return PreparedImage(turn, retina, working, maps, parts, *given, traits, profiles, seeds)


@dataclass(frozen=True, eq=False, repr=False)
class PreparedImage:
    """An image with its features computed, from `Model.prepare`.

    All that it holds has been given the `turn`. Seeds and results lie as the image did.
    """

    turn: Turn
    retina: RetinalImage
    working: WorkingImage
    maps: np.ndarray
    parts: FittedParts
    _pixels: np.ndarray
    _fov_is_given: bool
    _zoom: float
    _traits: LineTraits | None
    _profiles: LineProfiles | None
    _seeds: np.ndarray

    @property
    def settings(self) -> Settings:
        return self.parts.settings

    def segment(
        self,
        *,
        seeds: ArrayLike | None = None,
        threshold: float | None = None,
        edge_threshold: float | None = None,
        min_area_fraction: float | None = None,
        n_jobs: int | None = None,
    ) -> Segmentation:
        """Grow, reconnect and clean. The options are those of `Model.segment`."""
        settings = self.settings.override(
            threshold=threshold, edge_threshold=edge_threshold, min_area_fraction=min_area_fraction
        )
        retina, working = self.retina, self.working
        sown = None if seeds is None else place_seeds(seeds, retina, working, self.turn)
        with threads(n_jobs) as parallel_map:
            drawing = self.draw(
                self.grow(settings, parallel_map, sown), settings, parallel_map, sown
            )
            probability, is_seeded = drawing.working_probability, sown is not None
            review = Review(retina, working, self._zoom, probability, settings.threshold, is_seeded)
            mask, is_accepted = together(
                parallel_map,
                lambda: clean(drawing.mask(settings.edge_threshold), settings.min_area_fraction),
                review.accepts_growth,
            )
            if not is_accepted:
                mask, probability[:] = np.zeros(retina.grey.shape, bool), 0
            scale = self._zoom, probability.shape
            find_dark = partial(find_dark_vessels, self.parts, retina, *scale, parallel_map)
            given = self._pixels, mask, self._fov_is_given, self.parts.usual_signs
            verdict = review.verdict(*given, find_dark, parallel_map)
        return Segmentation.of(retina, self.turn, mask, probability, verdict)

    def grow(
        self, settings: Settings, parallel_map: ParallelMap = map, seeds: np.ndarray | None = None
    ) -> Growth:
        """A step of `segment`: from the user's seeds, or else from Frangi's."""
        if seeds is not None:
            settings = replace(settings, many_seeds=False)
        given = self.working, self.maps, self._seeds if seeds is None else seeds, self.parts.forest
        return grow_vessels(*given, settings, parallel_map=parallel_map, traits=self._traits)

    def draw(
        self,
        growth: Growth,
        settings: Settings,
        parallel_map: ParallelMap = map,
        seeds: np.ndarray | None = None,
    ) -> Drawing:
        """A step of `segment`: edges and bridges. A user's `seeds` are always vessel."""
        within, inside = self.retina.fov[self.retina.window], self.working.inside
        centrelines = growth.centrelines  # both tasks need them

        def find_edges() -> np.ndarray:
            found = centrelines or centrelines_of(growth, inside, settings.threshold)
            edges = Edges(found, self.profiles_of(found.lines))
            probability = edges.probability(self.parts.edge_filter, parallel_map)
            edges.draw_hairlines(probability)
            if seeds is not None:
                sown = np.zeros(inside.shape, np.float32)
                sown.flat[seeds] = 1
                probability[to_image_size(sown[UNPADDED], within.shape) > 0.4] = CERTAIN
            return probability

        def bridge() -> tuple[list[Bridge], np.ndarray]:
            probability = self._probability(growth, settings)
            given = growth.mask[UNPADDED], probability, inside[UNPADDED]
            return find_bridges(*given) if settings.reconnect else [], probability

        if settings.centrelines:
            edges, (bridges, probability) = together(parallel_map, find_edges, bridge)
        else:
            bridges, probability = bridge()
            edges = (to_image_size(probability, within.shape) > settings.threshold) * np.uint8(
                CERTAIN
            )
        return Drawing(edges, bridges, probability, within, settings.edge_tightening)

    def profiles_of(self, lines: RidgeLines) -> LineProfiles:
        """Growth over every pixel has other lines each time."""
        return self._profiles or LineProfiles(lines, self.retina.grey)

    def _probability(self, growth: Growth, settings: Settings) -> np.ndarray:
        """Where growth never came, the learned filters' estimate, held under the threshold."""
        grown = growth.probability[UNPADDED]
        if not settings.filter_stages:
            return np.maximum(grown, 0)
        unreached = self.maps[settings.filter_stages - 1][UNPADDED]
        probability = cv2.threshold(unreached, settings.threshold / 2, 0, cv2.THRESH_TRUNC)[1]
        return cv2.copyTo(grown, (grown >= 0).view(np.uint8), probability)
