"""Look at an image before any work on it: channel, field of view, polarity and scale."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from element.arrays import as_image, as_mask, check_same_size
from element.errors import InputError
from element.fov import find_fov
from element.survey import Polarity, survey

_MAX_WORKING_PIXELS = 12_000_000  # bounds the memory, however large the image
_CLOSE_ENOUGH = (0.8, 1.7)  # resampling by these factors blurs more than it helps


class Camera(NamedTuple):
    """The scale of the training images, in pixels."""

    fov_size: float  # the root of the field of view's area
    vessel_width: float

    def matches(self, other: "Camera") -> bool:
        """Whether the two scales differ no more than two eyes do."""
        size, width = np.divide(self, other)
        return bool(0.93 < size < 1 / 0.93 and 1 / 1.8 < width < 1.8)

    def expected_width(self, seen: "Camera") -> float:
        """A known field of view fixes the scale better than the few vessels of one image can."""
        if self.matches(seen):
            return self.vessel_width
        resized = self.vessel_width * seen.fov_size / self.fov_size
        return resized if 1 / 1.3 < resized / seen.vessel_width < 1.3 else seen.vessel_width


@dataclass(frozen=True, eq=False)
class Scene:
    """The part of an image that shows retina, and what was found out about it."""

    grey: np.ndarray  # the window only: float32 from 0 to 255, with the vessels turned dark
    fov: np.ndarray  # the whole frame
    window: tuple[slice, slice]
    polarity: Polarity
    vessel_width: float
    width_is_given: bool
    has_ridges: bool

    @property
    def camera(self) -> Camera:
        return Camera(int(np.count_nonzero(self.fov)) ** 0.5, float(self.vessel_width))

    def zoom(self, working_width: float, camera: Camera | None) -> float:
        """The factor that brings the vessels to the working width."""
        largest = (_MAX_WORKING_PIXELS / self.grey.size) ** 0.5
        if not working_width:
            return min(1.0, largest)
        width = self.vessel_width
        if camera is not None and not self.width_is_given:
            width = camera.expected_width(self.camera)
        zoom = working_width / width
        if _CLOSE_ENOUGH[0] < zoom < _CLOSE_ENOUGH[1]:
            zoom = 1
        # In steps, so that rounding in the pixel values does not move the grid.
        zoom = 2 ** (round(8 * np.log2(zoom)) / 8)
        return min(zoom, largest)


def look_at(
    image: ArrayLike,
    fov: ArrayLike | None = None,
    polarity: str = "auto",
    vessel_width: float | None = None,
) -> Scene:
    """Validate an image and work out whatever the caller has not given."""
    choices: dict[str, Polarity | None] = {"auto": None, "dark": "dark", "bright": "bright"}
    if polarity not in choices:
        raise InputError(f"the polarity must be auto, dark or bright, not {polarity!r}")
    if vessel_width is not None and not 1 <= vessel_width <= 1000:
        raise InputError(f"the vessel width must be from 1 to 1000 pixels, not {vessel_width}")
    image = as_image(image)
    fov = find_fov(image) if fov is None else as_mask(fov)
    check_same_size("field of view", fov, "image", image)
    left, top, width, height = cv2.boundingRect(fov.view(np.uint8))
    if not width:
        raise InputError("the field of view is empty: its mask must be white on the retina")
    # A little of the border stays, to tell the rim from the frame's edge. Padding has no rim.
    spare = 0 if np.count_nonzero(fov) == width * height else 1 + max(width, height) // 200
    window = np.s_[
        max(top - spare, 0) : top + height + spare, max(left - spare, 0) : left + width + spare
    ]
    grey = image[window] if image.ndim == 2 else cv2.extractChannel(image[window], 1)
    peak = float(grey.max())
    grey = grey.astype(np.float32)
    if image.dtype != np.uint8 and peak > 0:
        grey /= np.float32(_white_level(peak))
        grey *= 255
    found = survey(grey, fov[window], choices[polarity])
    return Scene(
        grey if found.polarity == "dark" else _with_dark_vessels(grey, fov[window]),
        fov,
        window,
        found.polarity,
        vessel_width or found.vessel_width,
        vessel_width is not None,
        found.has_ridges,
    )


def _with_dark_vessels(grey: np.ndarray, fov: np.ndarray) -> np.ndarray:
    """Turn bright vessels dark, so that one model serves both polarities."""
    inside, peak = cv2.mean(grey, fov.view(np.uint8))[0], float(grey.max())
    is_on_black = inside < peak / 4 if fov.all() else cv2.mean(grey)[0] < inside
    if not is_on_black:
        return np.float32(peak) - grey  # undoes a negative
    # In an angiogram the light varies by a factor, which the reciprocal keeps a factor.
    return np.float32(255 * inside) / (grey + np.float32(inside + 1e-6))


def _white_level(peak: float) -> float:
    """What stands for white, whether the values run to 1 or to a number of bits."""
    if peak > 2:
        return 2 ** np.ceil(np.log2(peak + 1)) - 1
    return 1 if 0.1 < peak <= 1 else peak
