"""The image that features are computed on: resampled, normalised, with its rim painted over."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from element.features.jit import plain_kernel
from element.features.steered import CONTRAST, MARGIN, MID_GREY, halved, wide_blur
from element.preprocessing.retina import RetinalImage
from element.preprocessing.scale import resample, resample_mask
from element.runtime.threads import ParallelMap, together

UNPADDED = np.s_[MARGIN:-MARGIN, MARGIN:-MARGIN]

_LIGHTING_SIGMA = 16
_CONTRAST_SIGMA = 24
_LEVEL_ROWS = 100  # from which the mean grey is taken
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class WorkingImage(NamedTuple):
    """Maps with a margin all round, so that no loop has to check for the edge."""

    image: np.ndarray  # float32 grey levels from 0 to 255, with dark vessels
    inside: np.ndarray  # the field of view; False in the margin
    support: np.ndarray  # at half size; it falls from 1 to 0 where the image is painted over
    diagonal: float  # of the whole image, of which training may use a part


def make_working_image(
    retina: RetinalImage,
    zoom: float,
    normalise: bool,
    part: tuple[slice, ...] = np.s_[:, :],
    distort: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    parallel_map: ParallelMap = map,
) -> WorkingImage:
    """Resample the retina's window, or a `part` of it, and prepare it for the features.

    `distort` lets training alter the detail (the image less its lighting, with vessels
    positive), given that and the weight of each pixel, before its contrast is normalised.
    """
    source, fov = retina.grey[part], retina.fov[retina.window][part]
    grey, core = together(
        parallel_map,
        partial(_resampled, source, fov, zoom, normalise),
        partial(_find_core, fov, zoom),
    )
    # Whatever is smooth is worked out at half size.
    size = grey.shape[::-1]
    coarse = _local_mean(_half_within(grey, core.mask), core.share, _LIGHTING_SIGMA)
    lighting = cv2.resize(coarse, size)
    detail = cv2.subtract(lighting, grey, grey)
    if distort is not None:
        detail = distort(detail, core.mask.astype(np.float32))

    # Outside the core, carry on what lies just inside it, so that the rim is no edge.
    outside = wide_blur(_half_within(detail, core.mask), core.rim / 2) / (core.support + 0.02)
    spare = lighting if normalise else None
    detail = cv2.copyTo(detail, core.mask, cv2.resize(outside, size, spare))
    image = _even_contrast(detail, core.share) if normalise else np.clip(lighting - detail, 0, 255)
    support = _padded(core.support, MARGIN // 2)[: size[1] // 2 + MARGIN, : size[0] // 2 + MARGIN]
    diagonal = zoom * np.hypot(*retina.grey.shape)
    return WorkingImage(_padded(image, MARGIN), core.inside, support, diagonal)


def _resampled(grey: np.ndarray, fov: np.ndarray, zoom: float, in_logarithms: bool) -> np.ndarray:
    """Logarithms turn uneven lighting into an offset."""
    resampled = resample(grey, zoom)
    if in_logarithms:
        rows = np.s_[:: 1 + len(grey) // _LEVEL_ROWS]
        floor = np.float32(0.1 * cv2.mean(grey[rows], fov[rows].view(np.uint8))[0] + 1e-6)
        cv2.threshold(resampled, 0, 0, cv2.THRESH_TOZERO, resampled)
        np.log(np.add(resampled, floor, out=resampled), out=resampled)
    return resampled


class _Core(NamedTuple):
    """The field of view less its rim."""

    mask: np.ndarray  # uint8
    share: np.ndarray  # of each 2×2 block
    support: np.ndarray  # the same, blurred
    rim: int  # its width
    inside: np.ndarray  # the whole field of view, padded


def _find_core(fov: np.ndarray, zoom: float) -> _Core:
    field = resample_mask(fov, zoom).view(np.uint8)
    rim = max(4, min(field.shape) // 200)
    radius = (rim + 0.4) * min(max(zoom, 1) ** 3, 2)  # enlarging widens the rim's blur too
    # By an octagon, which is far quicker than by a disc.
    straight = round(radius * (2**0.5 - 1))
    core = cv2.erode(field, np.ones((2 * straight + 1,) * 2, np.uint8))
    cv2.erode(core, _CROSS, core, iterations=int(radius) - straight)
    share = halved(core * np.uint8(128)) * np.float32(1 / 128)
    inside = _padded(field, MARGIN, cv2.BORDER_CONSTANT).view(bool)
    return _Core(core, share, wide_blur(share, rim / 2), rim, inside)


def _padded(image: np.ndarray, margin: int, border: int = cv2.BORDER_REFLECT) -> np.ndarray:
    return cv2.copyMakeBorder(image, margin, margin, margin, margin, border)


def _half_within(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return halved(cv2.copyTo(image, mask))


def _local_mean(total: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    """A small map, from a half-size one of values times their weights. `sigma` is at full size."""
    while (sigma := sigma / 2) >= 4:
        total, weight = halved(total), halved(weight)
    total, weight = (cv2.GaussianBlur(part, (0, 0), sigma) for part in (total, weight))
    overall = total.sum() / (weight.sum() + np.float32(1e-9))
    return (total + 1e-4 * overall) / (weight + 1e-4)


def _even_contrast(detail: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Divide by the contrast at the scale of vessels: half the local one, half the image's."""
    half = cv2.GaussianBlur(halved(detail), (3, 3), 0.45)
    contrast = cv2.absdiff(half, cv2.GaussianBlur(half, (11, 11), 2), half)
    contrast *= weight
    overall = contrast.sum() / (weight.sum() + 1) + np.float32(1e-6)
    local = _local_mean(contrast, weight, _CONTRAST_SIGMA)
    gain = cv2.resize(1 / (3 * np.sqrt(overall * (local + 0.1 * overall))), detail.shape[::-1])
    _to_grey_levels(detail.ravel(), gain.ravel())
    return detail


@plain_kernel
def _to_grey_levels(detail: np.ndarray, gain: np.ndarray) -> None:
    """In place. Extremes are softened, so that a lesion is not far outside what training saw."""
    for i in range(len(detail)):
        value = detail[i] * gain[i]
        value /= np.sqrt(np.float32(1) + abs(value) * np.float32(1 / 3))
        level = np.float32(MID_GREY) - np.float32(CONTRAST) * value
        detail[i] = min(max(level, np.float32(0)), np.float32(255))
