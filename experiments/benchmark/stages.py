"""Where the time of one segmentation goes."""

import cProfile

import numpy as np

import element
from benchmark.timing import duration
from harness.markup import table

_STAGES = {
    "Field of view": ("find_fov_as_it_lies",),
    "Marks": ("find_marks",),
    "Polarity and scale": ("estimate_polarity_and_width",),
    "Resampling and normalising": ("make_working_image",),
    "Features and learned filters": ("feature_maps",),
    "Seeds": ("find_seeds",),
    "Ridge lines": ("find_ridge_lines", "LineTraits.__init__"),
    "Growth": ("grow_vessels",),
    "Edges": (
        "LineProfiles.__init__",
        "RidgeLines.pixels_beside",
        "Edges.__init__",
        "Edges.probability",
        "Edges.draw_hairlines",
    ),
    "Reconnecting": ("find_bridges", "draw_bridges"),
    "Cleaning": ("clean",),
    "Quality": ("read_signs",),
}
_REPEATS = 3


def stage_table(images: dict[str, np.ndarray]) -> str:
    """A column for each image."""
    columns = [map(duration, _stage_seconds(image)) for image in images.values()]
    return table(("", *images), zip([*_STAGES, "The rest", "In all"], *columns, strict=True))


def _stage_seconds(image: np.ndarray) -> list[float]:
    element.segment(image)
    with cProfile.Profile() as profile:
        for _ in range(_REPEATS):
            element.segment(image, n_jobs=1)
    spent = {
        getattr(entry.code, "co_qualname", ""): entry.totaltime / _REPEATS
        for entry in profile.getstats()
    }
    stages = [sum(spent[name] for name in names) for names in _STAGES.values()]
    return [*stages, spent["segment"] - sum(stages), spent["segment"]]
