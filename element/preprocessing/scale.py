"""Choose the scale at which to work on an image, and resample to it and back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from element.preprocessing.resampling import resize
from element.preprocessing.retina import RetinalImage
from element.settings import Settings

_MAX_WORKING_PIXELS = 12_000_000  # bounds the memory, however large the image
_CLOSE_ENOUGH = (0.8, 1.7)  # resampling by these factors blurs more than it helps
_PIXEL_BLUR = 1.1  # taken from a measured width in quadrature; it keeps resized copies most alike
# A fine image has detail to keep: from this vessel width on, the working width grows with this
# power of it. More would make measures depend on the image's size.
_FINE_WIDTH, _GENEROSITY = 4.6, 0.16
_STEPS_PER_OCTAVE = 32  # too small to show in a measure, but a shifted copy gets the same grid
# At the usual scale, the capillaries that fill an OCT angiogram would pass for vessels. Its texture
# is from 0.045 to 0.09, and that of a fluorescein angiogram about 0.025.
_BED_TEXTURE, _BED_ZOOM, _TEXTURE_WIDTH = (0.03, 0.045), 0.7, 3.5


class ImageScale(NamedTuple):
    """The scale of an image, or of a camera's images, in pixels."""

    fov_size: float  # the root of the field of view's area
    vessel_width: float

    @classmethod
    def of(cls, retina: RetinalImage) -> "ImageScale":
        return cls(int(np.count_nonzero(retina.fov)) ** 0.5, float(retina.vessel_width))

    def matches(self, other: "ImageScale") -> bool:
        """Whether the two scales differ no more than two eyes do."""
        size, width = np.divide(self, other)
        return bool(0.93 < size < 1 / 0.93 and 1 / 1.8 < width < 1.8)

    def expected_width(self, seen: "ImageScale") -> float:
        """A known field of view fixes the scale better than the few vessels of one image can."""
        if self.matches(seen):
            return self.vessel_width
        resized = self.vessel_width * seen.fov_size / self.fov_size
        return resized if 1 / 1.3 < resized / seen.vessel_width < 1.3 else seen.vessel_width


def shared_camera(scales: Sequence[ImageScale]) -> ImageScale | None:
    """The images' mean scale, unless they come from different cameras."""
    mean = ImageScale(*np.exp(np.log(scales).mean(axis=0)).tolist())
    return mean if all(mean.matches(scale) for scale in scales) else None


def working_width(camera: ImageScale) -> float:
    """A finer camera shows thinner vessels, which are worth some of its extra pixels."""
    usual = Settings.working_width
    return usual * min(max(camera.vessel_width / usual, 1), 4) ** 0.36


def working_zoom(retina: RetinalImage, width: float, camera: ImageScale | None) -> float:
    """The factor that makes the main vessels about `width` pixels wide; 0 asks for no resampling.

    It has no large steps, which would be steps in every measure, except that all the images of a
    model's own camera get the same factor.
    """
    largest = (_MAX_WORKING_PIXELS / retina.grey.size) ** 0.5
    if not width:
        return min(1.0, largest)
    seen = ImageScale.of(retina)
    if camera is None:
        sharp = max(seen.vessel_width**2 - _PIXEL_BLUR**2, seen.vessel_width**2 / 2) ** 0.5
        zoom = width / sharp * float(np.clip(sharp / _FINE_WIDTH, 1, 5)) ** _GENEROSITY
        zoom = 2 ** (round(_STEPS_PER_OCTAVE * math.log2(zoom)) / _STEPS_PER_OCTAVE)
    else:
        zoom = width / (seen.vessel_width if retina.width_is_given else camera.expected_width(seen))
    if camera is not None and camera.matches(seen):
        zoom = 1 if _CLOSE_ENOUGH[0] < zoom < _CLOSE_ENOUGH[1] else zoom
    elif retina.polarity == "bright":
        zoom *= float(np.interp(_texture(retina), _BED_TEXTURE, (1, _BED_ZOOM)))
    return min(zoom, largest)


def _texture(retina: RetinalImage) -> float:
    """The median contrast at the scale of the vessels, which a bed of capillaries raises."""
    zoom = min(_TEXTURE_WIDTH / retina.vessel_width, 2)
    grey, inside = resample(retina.grey, zoom), resample_mask(retina.fov[retina.window], zoom)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma)[::2, ::2] for sigma in (1, 2.5))
    contrast = (abs(fine - coarse) / (coarse + 1))[inside[::2, ::2]]
    return float(np.median(contrast)) if contrast.size else 0


def resample(image: np.ndarray, zoom: float) -> np.ndarray:
    """Resize a float32 image; or a mask, to the share of each new pixel that it covers."""
    size = _zoomed_size(image, zoom)
    if image.dtype != bool:
        return resize(image, size)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(
        image.view(np.uint8) * np.uint8(255), size, interpolation=method
    ) / np.float32(255)


def resample_mask(mask: np.ndarray, zoom: float) -> np.ndarray:
    """Resize a mask of wide regions."""
    size = _zoomed_size(mask, zoom)
    resized = cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return resized.view(bool)


def _zoomed_size(image: np.ndarray, zoom: float) -> list[int]:
    """Even, so that the filters' 2×2 blocks lie alike on an image and on its mirror image."""
    if zoom == 1:
        return list(image.shape[::-1])
    return [max(1, 2 * round(side * zoom / 2)) for side in image.shape[::-1]]


def to_image_size(probability: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate the probability rather than the mask, so that edges come out smooth."""
    if probability.shape == shape:
        return probability
    return resize(probability, shape[::-1])
