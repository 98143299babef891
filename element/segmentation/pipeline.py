"""One image's way from array to mask."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from element.features.trail import LineTraits
from element.inputs.images import as_image
from element.morphology.cleaning import clean
from element.preprocessing.orientation import Turn
from element.preprocessing.retina import RetinalImage, inspect_upright
from element.preprocessing.scale import working_zoom
from element.preprocessing.working_image import WorkingImage, make_working_image
from element.runtime.threads import ParallelMap, threads, together
from element.segmentation.dark_vessels import find_dark_vessels
from element.segmentation.drawing import Drawing, draw
from element.segmentation.feature_maps import feature_maps
from element.segmentation.flags import Review
from element.segmentation.growth import Growth, grow_vessels, lines_to_follow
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
    given = as_image(image), fov, polarity, vessel_width
    turn, pixels, retina = inspect_upright(*given, parallel_map)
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
    return PreparedImage(turn, retina, working, maps, parts, profiles, *given, traits, seeds)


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
    profiles: LineProfiles | None  # if growth follows lines
    _pixels: np.ndarray
    _fov_is_given: bool
    _zoom: float
    _traits: LineTraits | None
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
            growth = self.grow(settings, parallel_map, sown)
            drawing = self.draw(growth, settings, parallel_map, sown)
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
        """A step of `segment`: edges and bridges."""
        unreached = self.maps[settings.filter_stages - 1] if settings.filter_stages else None
        given = self.retina, self.working, self.profiles, unreached, self.parts.edge_filter
        return draw(growth, *given, settings, parallel_map, seeds)
