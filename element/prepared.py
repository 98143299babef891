"""One image's way from scene to mask: canvas, features, seeds, growth, reconnection, cleaning."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from element import flags
from element.canvas import UNPADDED, Canvas, make_canvas, resample, resample_mask
from element.cleaning import clean
from element.features.steered import MARGIN
from element.pipeline import feature_maps, grow_vessels
from element.reconnection import draw_bridges, find_bridges
from element.scene import Scene
from element.seeds import as_seed_points, find_seeds
from element.segmentation import Segmentation, to_image_size
from element.settings import Settings
from element.threads import Spread, threads

if TYPE_CHECKING:
    from element.model import Model


class PreparedImage:
    """An image with its features computed, from `Model.prepare`."""

    def __init__(self, model: "Model", scene: Scene, spread: Spread) -> None:
        self.model, self.scene = model, scene
        self.zoom = scene.zoom(model.settings.working_width, model.camera)
        self.canvas = make_canvas(
            resample(scene.grey, self.zoom),
            resample_mask(scene.fov[scene.window], self.zoom),
            model.settings.normalise,
        )
        self.maps = feature_maps(self.canvas, model.stages, model.bank, spread)

    def segment(
        self,
        *,
        seeds: ArrayLike | None = None,
        threshold: float | None = None,
        min_area_fraction: float | None = None,
        n_jobs: int | None = None,
    ) -> Segmentation:
        """Grow, reconnect and clean. The options are those of `Model.segment`."""
        scene, overrides = (
            self.scene,
            {"threshold": threshold, "min_area_fraction": min_area_fraction},
        )
        given: dict = {name: value for name, value in overrides.items() if value is not None}
        settings = replace(self.model.settings, **given)
        cut, width = np.float32(settings.threshold), scene.vessel_width * self.zoom
        starts = None if seeds is None else self._on_canvas(as_seed_points(seeds, scene.fov))

        with threads(n_jobs) as spread:
            probability = self._grow(self.canvas, self.maps, starts, settings, spread)
            if seeds is None and not flags.shows_vessels(scene, probability, float(cut), width):
                probability[:] = 0

            mask, within = np.zeros(scene.fov.shape, bool), scene.fov[scene.window]
            grown = (to_image_size(probability, within.shape) > cut) & within
            if settings.reconnect:
                bridges = find_bridges(probability > cut, probability, self.canvas.inside[UNPADDED])
                draw_bridges(grown, bridges, within, found_at=probability.shape)
            mask[scene.window] = clean(grown, settings.min_area_fraction)

            def find_dark() -> np.ndarray:
                negative = self.canvas._replace(image=255 - self.canvas.image)
                maps = feature_maps(negative, self.model.stages, self.model.bank, spread)
                if self.model.stages:  # faint veins would lose the seeds to the arteries' banks
                    return maps[len(self.model.stages) - 1][UNPADDED] > cut
                return self._grow(negative, maps, None, settings, spread) > cut

            reasons = flags.density_flags(mask, scene.fov)
            if seeds is None and scene.polarity == "bright":
                early = flags.is_early_frame(
                    probability > cut, self.canvas.inside, find_dark, width
                )
                reasons += (flags.EARLY_FRAME,) * early
        return Segmentation(
            mask, scene.fov, scene.polarity, scene.vessel_width, reasons, scene.window, probability
        )

    def _grow(
        self,
        canvas: Canvas,
        maps: np.ndarray,
        seeds: np.ndarray | None,
        settings: Settings,
        spread: Spread,
    ) -> np.ndarray:
        """Each working pixel's probability, growing from the user's seeds or from our own."""
        if seeds is None:
            seeds = find_seeds(canvas, settings.many_seeds, spread)
        else:
            settings = replace(settings, many_seeds=False)
        growth = grow_vessels(canvas, maps, seeds, self.model.forest, settings, spread=spread)
        probability, n_stages = growth.probability[UNPADDED], len(self.model.stages)
        if not n_stages:
            return np.maximum(probability, 0)
        unreached = np.minimum(maps[n_stages - 1][UNPADDED], settings.threshold / 2)
        return np.where(probability < 0, unreached, probability)

    def _on_canvas(self, points: np.ndarray) -> np.ndarray:
        """Flat canvas indices of (row, column) points of the image."""
        corner = [side.start for side in self.scene.window]
        zoom = np.divide(self.canvas.image[UNPADDED].shape, self.scene.grey.shape)
        rows, columns = ((points - corner + 0.5) * zoom).astype(np.int64).T + MARGIN
        return np.unique(rows * self.canvas.image.shape[1] + columns)
