"""Train a model: make views of the labelled images, learn filters, fit the forest, calibrate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from element.errors import InputError
from element.labels import Label
from element.model import Model
from element.settings import PRESETS, Settings
from element.threads import thread_count, threads
from element.training.examples import Examples, shared_camera, working_width
from element.training.filters import learn_filters
from element.training.growing import calibrate, fit_forest
from element.training.views import make_views


def train(
    images: Sequence[ArrayLike],
    labels: Sequence[ArrayLike | Label],
    *,
    fovs: Sequence[ArrayLike | None] | None = None,
    regions: Sequence[ArrayLike | None] | None = None,
    preset: str | Settings = "default",
    from_scratch: bool = False,
    polarity: str = "auto",
    vessel_width: float | None = None,
    min_area_fraction: float | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Model:
    """Train on labelled images, holding one in memory at a time. `Segmenter` has the parameters."""
    settings = PRESETS.get(preset) if isinstance(preset, str) else preset
    if not isinstance(settings, Settings):
        raise InputError(f"the preset must be default, paper or a Settings object, not {preset!r}")
    if min_area_fraction is not None:
        settings = replace(settings, min_area_fraction=min_area_fraction)
    if random_state is not None and not (
        isinstance(random_state, int | np.integer) and random_state >= 0
    ):
        raise InputError(f"the random seed must be a whole number from 0, not {random_state!r}")
    base = Model.bundled() if settings.filter_stages and not from_scratch else None
    random = np.random.default_rng(random_state)

    # One BLAS thread: the matrices are small, and more would make the sums' order vary.
    with threads(n_jobs) as spread, threadpool_limits(1, "blas"):
        examples = Examples(images, labels, fovs, regions, polarity, vessel_width)
        scales, digests = zip(*((e.scene.camera, e.digest) for e in examples), strict=True)
        camera = shared_camera(scales)
        if settings.calibrate and settings.working_width and camera:
            settings = replace(settings, working_width=working_width(camera))
        views = make_views(examples, settings, camera, base, random, spread)
        stages = learn_filters(views, settings, base.stages if base else None, random, spread)
        bank, forest, growths = fit_forest(views, settings, random, thread_count(n_jobs), spread)
        if settings.calibrate:
            settings = calibrate(growths, settings)
    if min_area_fraction is not None:
        settings = replace(settings, min_area_fraction=min_area_fraction)
    return Model(settings, stages, bank, forest, camera, digests)
