"""The result for one image, brought back from the working scale to the image's own."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from element.preprocessing.orientation import Turn
from element.preprocessing.retina import RetinalImage
from element.preprocessing.ridges import Polarity
from element.preprocessing.scale import to_image_size
from element.quality.signs import Signs
from element.quality.verdict import Verdict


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
    quality : float
        From 0 to 1: how far the image and its mask are from any known fault.
    flags : tuple of str
        Reasons to check the result by eye. There are some when the quality is under 0.5.
    signs : dict of str to float
        The measurements behind both. Their names and scales may change between releases.
    """

    mask: np.ndarray
    fov: np.ndarray
    polarity: Polarity
    vessel_width: float
    quality: float
    flags: tuple[str, ...]
    signs: Signs = field(repr=False)
    _window: tuple[slice, slice] = field(repr=False)
    _working_probability: np.ndarray = field(repr=False)
    _back: Turn = field(repr=False)

    @classmethod
    def of(
        cls,
        retina: RetinalImage,
        turn: Turn,
        mask: np.ndarray,
        probability: np.ndarray,
        verdict: Verdict,
    ) -> "Segmentation":
        """From the mask of a turned retina's window, and the probability at the working scale."""
        back = turn.back
        whole, fov = back.apply(retina.in_frame(mask)), back.apply(retina.fov)
        window = back.window(retina.window, retina.fov.shape)
        found = retina.polarity, retina.vessel_width, verdict.quality, verdict.flags, verdict.signs
        return cls(whole, fov, *found, window, probability, back)

    @cached_property
    def probability(self) -> np.ndarray:
        probability, within = np.zeros(self.fov.shape, np.float32), self.fov[self._window]
        shape = within.shape[::-1] if self._back.transposes else within.shape
        enlarged = self._back.apply(to_image_size(self._working_probability, shape))
        np.clip(enlarged, 0, 1, out=probability[self._window], where=within)
        return probability
