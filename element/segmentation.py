"""The result for one image, brought back from the working scale to the image's own."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from element.survey import Polarity


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The vessels of one image. All maps have the image's height and width.

    Attributes
    ----------
    mask : ndarray of bool
    probability : ndarray of float32
        Before cleaning. Where growth never came, the learned filters' estimate, held under the
        threshold; or 0 for a model without them.
    fov : ndarray of bool
    polarity : {"dark", "bright"}
    vessel_width : float
        Of the main vessels, in pixels.
    flags : tuple of str
        Reasons to check the result by eye.
    """

    mask: np.ndarray
    fov: np.ndarray
    polarity: Polarity
    vessel_width: float
    flags: tuple[str, ...]
    _window: tuple[slice, slice] = field(repr=False)
    _working_probability: np.ndarray = field(repr=False)

    @cached_property
    def probability(self) -> np.ndarray:
        probability = np.zeros(self.fov.shape, np.float32)
        enlarged = to_image_size(self._working_probability, self.fov[self._window].shape)
        np.clip(enlarged, 0, 1, out=probability[self._window], where=self.fov[self._window])
        return probability


def to_image_size(probability: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate the probability rather than the mask, so that edges come out smooth."""
    if probability.shape == shape:
        return probability
    shrinks = probability.shape[0] > shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return cv2.resize(probability, shape[::-1], interpolation=method)
