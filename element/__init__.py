"""Retinal vessel segmentation from one labelled image."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: scikit-learn alone would add a second to every command.
_HOMES = {
    "InputError": "errors",
    "Label": "labels",
    "Measurements": "measurement",
    "Model": "model",
    "PreparedImage": "prepared",
    "Ranking": "ranking.results",
    "Scores": "scores",
    "Segment": "measurement",
    "Segmentation": "segmentation",
    "SegmentationWarning": "errors",
    "Segmenter": "segmenter",
    "Settings": "settings",
    "clean": "cleaning",
    "dice": "scores",
    "draw_overlay": "overlay",
    "find_fov": "fov",
    "fit_min_area_fraction": "cleaning",
    "load": "segmenter",
    "make_phantom": "phantom",
    "measure": "measurement",
    "rank": "ranking",
    "read_frames": "files.reading",
    "read_image": "files.reading",
    "read_label": "files.reading",
    "read_mask": "files.reading",
    "reconnect": "reconnection",
    "score": "scores",
    "segment": "shortcuts",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'element' has no attribute {name!r}")
    return getattr(import_module(f"element.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
