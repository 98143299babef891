"""Retinal vessel segmentation from one labelled image."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: scikit-learn alone would add a second to every command.
_HOMES = {
    "InputError": "errors",
    "SegmentationWarning": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'element' has no attribute {name!r}")
    return getattr(import_module(f"element.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
