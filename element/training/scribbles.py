"""Turn a label, which may be only a few strokes, into something to learn from."""

import cv2
import numpy as np

from element.model import Model
from element.training.examples import Example

_STROKE_SHARE = 0.2  # of the samples, when a model fills in between scribbles


def lesson(example: Example, base: Model | None) -> tuple[np.ndarray, np.ndarray]:
    """The vessels and the weight of each pixel, within the scene's window."""
    scene, vessel, known = example.scene, example.label.vessel, example.label.known
    weight = (scene.fov if known is None else scene.fov & known).astype(np.float32)
    if base is not None and known is not None and not _shows_edges(vessel, known):
        # Strokes say nothing of vessel widths, so the base model's answer stands between them.
        guess = base.segment(
            example.image, fov=scene.fov, polarity=scene.polarity, vessel_width=scene.vessel_width
        )
        vessel = np.where(known, vessel, guess.mask)
        emphasis = np.clip(_STROKE_SHARE * np.count_nonzero(scene.fov) / weight.sum(), 1, 20)
        weight = np.maximum(weight * np.float32(emphasis), scene.fov)
    return vessel[scene.window], weight[scene.window]


def _shows_edges(vessel: np.ndarray, known: np.ndarray) -> bool:
    """Whether most of what borders the labelled vessels was labelled too."""
    border = cv2.dilate(vessel.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~vessel
    return bool(known[border].mean() > 0.5)
