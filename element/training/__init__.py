"""Train a model: make views of the labelled images, learn filters, fit the forest, calibrate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from element.classifiers.fitting import ClassifierChoice, check_classifier
from element.errors import InputError
from element.labels import Label
from element.model import Model
from element.scene import Camera
from element.settings import PRESETS, Settings
from element.threads import thread_count, threads
from element.training.examples import Examples, shared_camera, working_width
from element.training.filters import learn_filters
from element.training.growing import calibrate, fit_grower
from element.training.scribbles import is_scribbled
from element.training.views import make_views


def train(
    images: Sequence[ArrayLike],
    labels: Sequence[ArrayLike | Label],
    *,
    fovs: Sequence[ArrayLike | None] | None = None,
    regions: Sequence[ArrayLike | None] | None = None,
    preset: str | Settings = "default",
    classifier: ClassifierChoice = "random-forest",
    from_scratch: bool = False,
    base: Model | None = None,
    polarity: str = "auto",
    vessel_width: float | None = None,
    min_area_fraction: float | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> Model:
    """Train on labelled images, holding one in memory at a time.

    `base` is a model to build on, in place of the bundled one. `Segmenter` has the other
    parameters.
    """
    settings = check_options(preset, classifier, random_state)
    if min_area_fraction is not None:
        settings = replace(settings, min_area_fraction=min_area_fraction)
    if base and from_scratch:
        raise InputError("give a base model or train from scratch, not both")
    inherited = base.training_images if base else ()
    start = None  # whose filters are tuned
    if settings.filter_stages and not from_scratch:
        start = base if base and len(base.stages) >= settings.filter_stages else Model.bundled()
    random = np.random.default_rng(random_state)

    # One BLAS thread: the matrices are small, and more would make the sums' order vary.
    with threads(n_jobs) as spread, threadpool_limits(1, "blas"):
        examples = Examples(images, labels, fovs, regions, polarity, vessel_width)
        settings, camera, digests = fit_scale(examples, settings)
        if start and settings.calibrate and all(map(is_scribbled, examples)):
            # Strokes correct a model's result, and say nothing against its scale.
            camera = start.camera
            settings = replace(settings, working_width=start.settings.working_width)
        effort = settings
        if from_scratch:  # there is more to learn
            effort = replace(
                settings,
                views=2 * settings.views,
                filter_samples=2 * settings.filter_samples,
                filter_epochs=2 * settings.filter_epochs,
            )
        views = make_views(examples, effort, camera, base or start, random, spread)
        stages = learn_filters(views, effort, start.stages if start else None, random, spread)
        bank, forest, growths = fit_grower(
            views, settings, classifier, random, thread_count(n_jobs), spread
        )
        if settings.calibrate:
            settings = calibrate(growths, settings)
    if min_area_fraction is not None:
        settings = replace(settings, min_area_fraction=min_area_fraction)
    return Model(settings, stages, bank, forest, camera, inherited + digests)


def check_options(
    preset: str | Settings, classifier: ClassifierChoice, random_state: int | None
) -> Settings:
    """Refuse a wrong option before any work. Returns the preset's settings."""
    settings = PRESETS.get(preset) if isinstance(preset, str) else preset
    if not isinstance(settings, Settings):
        raise InputError(f"the preset must be default, paper or a Settings object, not {preset!r}")
    if random_state is not None and not (
        isinstance(random_state, int | np.integer) and random_state >= 0
    ):
        raise InputError(f"the random seed must be a whole number from 0, not {random_state!r}")
    check_classifier(classifier)
    return settings


def fit_scale(
    examples: Examples, settings: Settings
) -> tuple[Settings, Camera | None, tuple[str, ...]]:
    """The settings with a working width to suit the images, their camera, and their digests."""
    scales, digests = zip(*((e.scene.camera, e.digest) for e in examples), strict=True)
    camera = shared_camera(scales)
    if settings.calibrate and settings.working_width and camera:
        settings = replace(settings, working_width=working_width(camera))
    return settings, camera, digests
