"""Sample an image in each pixel's own frame: across and along the vessel that it may lie on.

A tap is (plane, across, along). Turning the taps with the vessel makes what is learned at one
angle hold at all of them, which is why one training image is enough.
"""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from .jit import plain_kernel

MARGIN = 20  # no tap is longer, and no sampled pixel is nearer to the edge
MID_GREY, CONTRAST = 128.0, 16.0  # a normalised image's background, and its unit of contrast

# The planes. SHARP is followed by its three half-pixel shifts; BELIEF is the last stage's answer.
SHARP = 0
BLUR_1, BLUR_2, BLUR_4, NOISE, CLUTTER, SUPPORT, BELIEF, BELIEF_1, BELIEF_4 = range(4, 13)
PLANES = 13
# These are so smooth that they are kept at half size, which keeps the others in the cache.
COARSE = (BLUR_4, NOISE, CLUTTER, SUPPORT, BELIEF_4)
_IS_COARSE = np.isin(range(PLANES), COARSE)

_ANGLES = 64
_COSINES, _SINES = (
    wave(np.arange(256) * (2 * np.pi / _ANGLES)).astype(np.float32) for wave in (np.cos, np.sin)
)


class SteeredImage:
    """The planes of one contrast-normalised image, and a frame for each of its pixels.

    Parameters
    ----------
    image : (H, W) ndarray of float32
        Grey levels.
    support : (H // 2, W // 2) ndarray of float32
        A map that falls from 1 to 0 at the rim of the field of view.
    parallel_map : callable
        Works like `map`.

    Attributes
    ----------
    values : ndarray of float32
        All the `planes`, one after another, from their `starts`.
    """

    def __init__(
        self, image: np.ndarray, support: np.ndarray, parallel_map: Callable[..., Iterable] = map
    ) -> None:
        shapes = np.array(image.shape) // (1 + _IS_COARSE[:, None])
        sizes = shapes.prod(axis=1)
        self.values, self.starts = np.empty(sizes.sum(), np.float32), sizes.cumsum() - sizes
        self.planes = planes = [
            self.values[start : start + height * width].reshape(height, width)
            for start, (height, width) in zip(self.starts.tolist(), shapes.tolist(), strict=True)
        ]
        self.frames: np.ndarray = np.empty(image.shape, np.uint8)
        self._widths, self._parallel_map = shapes[:, 1], parallel_map
        sharp = cv2.addWeighted(image, -1 / CONTRAST, image, 0, MID_GREY / CONTRAST, planes[SHARP])

        def fill_planes() -> None:
            planes[SUPPORT][:] = support
            _shift_by_halves(sharp, planes[SHARP + 1], planes[SHARP + 2], planes[SHARP + 3])
            _blur(sharp, 2, planes[BLUR_2])

        # Until there are beliefs, their planes serve as scratch.
        def fill_noise() -> None:
            wide_blur(cv2.absdiff(sharp, planes[BLUR_1], planes[BELIEF]), 4, planes[NOISE])

        def fill_clutter() -> None:
            wide = cv2.resize(
                wide_blur(sharp, 4, planes[BLUR_4]), image.shape[::-1], planes[BELIEF_1]
            )
            wide_blur(cv2.absdiff(planes[BLUR_1], wide, wide), 8, planes[CLUTTER])

        self._run(lambda: self._turn(_blur(sharp, 1, planes[BLUR_1])), fill_planes)
        self._run(fill_clutter, fill_noise)

    def believe(self, probability: np.ndarray) -> None:
        """Make a probability map the BELIEF planes, and turn the frames to its vessels."""
        planes = self.planes

        def fill_planes() -> None:
            planes[BELIEF][:] = probability
            wide_blur(probability, 4, planes[BELIEF_4])

        self._run(lambda: self._turn(_blur(probability, 1, planes[BELIEF_1])), fill_planes)

    def fill_between(self, image: np.ndarray) -> None:
        """In place: interpolate the white squares of a chessboard, along the vessels."""
        _fill_between(image, self.frames)

    def offsets(self, turned_taps: np.ndarray) -> np.ndarray:
        """For each frame and tap, the index in `values` of what the first pixel would sample."""
        plane, y, x = turned_taps
        return (self.starts[plane] + y * self._widths[plane] + x).astype(np.int32)

    def _run(self, *tasks: Callable[[], None]) -> None:
        list(self._parallel_map(lambda task: task(), tasks))

    def _turn(self, smooth: np.ndarray) -> None:
        """Set the frames from the structure tensor, which varies slowly enough for half size."""
        tensor = np.zeros((2, (len(smooth) + 1) // 2, (smooth.shape[1] + 1) // 2), np.float32)
        _structure_tensor(smooth, tensor[0], tensor[1])
        angles = cv2.phase(_blur(tensor[0], 1.2), _blur(tensor[1], 1.2))
        axes = cv2.convertScaleAbs(angles, alpha=_ANGLES / 4 / np.pi)
        _face_uphill(smooth, axes, cv2.LUT(axes, _COSINES), cv2.LUT(axes, _SINES), self.frames)


def turn_taps(taps: np.ndarray) -> np.ndarray:
    """The plane, row step and column step of each tap in each frame: (3, frames, taps) int32."""
    plane, across, along = taps.T
    angle = np.arange(2 * _ANGLES)[:, None] * (2 * np.pi / _ANGLES)
    along = along * np.repeat([1, -1], _ANGLES)[:, None]
    x = across * np.cos(angle) - along * np.sin(angle)
    y = across * np.sin(angle) + along * np.cos(angle)
    parts, step = np.where(plane == SHARP, 2, 1), np.where(np.isin(plane, COARSE), 2, 1)
    x, half_x = np.divmod(np.rint(x * parts / step), parts)
    y, half_y = np.divmod(np.rint(y * parts / step), parts)
    return np.array([plane + half_x + 2 * half_y, y, x], np.int32)


def _blur(image: np.ndarray, sigma: float, out: np.ndarray | None = None) -> np.ndarray:
    side = 2 * round(2.4 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, out)


def halved(image: np.ndarray) -> np.ndarray:
    """The mean of each 2×2 block."""
    return cv2.resize(image, [max(1, side // 2) for side in image.shape[::-1]])


def wide_blur(image: np.ndarray, sigma: float, out: np.ndarray | None = None) -> np.ndarray:
    """A Gaussian blur of sigma 2 or more, taken at a fraction of the size for speed.

    `out` may be smaller than the image.
    """
    small = image
    while sigma >= 2 and min(small.shape) > 1:
        small, sigma = halved(small), sigma / 2
    return cv2.resize(_blur(small, sigma), (image if out is None else out).shape[::-1], out)


@plain_kernel
def _shift_by_halves(
    image: np.ndarray, right: np.ndarray, down: np.ndarray, both: np.ndarray
) -> None:
    """All but the last row and column, which no tap reaches."""
    half = np.float32(0.5)
    for y in range(image.shape[0] - 1):
        for x in range(image.shape[1] - 1):
            upper = (image[y, x] + image[y, x + 1]) * half
            right[y, x] = upper
            down[y, x] = (image[y, x] + image[y + 1, x]) * half
            both[y, x] = (upper + (image[y + 1, x] + image[y + 1, x + 1]) * half) * half


@plain_kernel
def _structure_tensor(image: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> None:
    """The gradient of each 2×2 block, at twice its angle and the square of its length."""
    for y in range(image.shape[0] // 2):
        for x in range(image.shape[1] // 2):
            upper, lower = np.uint64(2 * y), np.uint64(2 * y + 1)
            left, right = np.uint64(2 * x), np.uint64(2 * x + 1)
            falling = image[lower, right] - image[upper, left]
            rising = image[upper, right] - image[lower, left]
            dx, dy = falling + rising, falling - rising
            cos[y, x], sin[y, x] = dx * dx - dy * dy, (dx + dx) * dy


@plain_kernel
def _face_uphill(
    image: np.ndarray, axes: np.ndarray, cos: np.ndarray, sin: np.ndarray, frames: np.ndarray
) -> None:
    """An axis allows four frames: take the one in which the image rises both across and along.

    The two outermost rows and columns may get none.
    """
    for y in range(1, len(image) - 1):
        above, row, below, out = image[y - 1, 2:], image[y, 1:], image[y + 1, 2:], frames[y, 2:]
        row_axes, row_cos, row_sin = axes[y // 2, 1:], cos[y // 2, 1:], sin[y // 2, 1:]
        for block in range((image.shape[1] - 3) // 2):
            for half in range(2):
                x = np.uint64(2 * block + half)
                dx, dy = row[x + np.uint64(2)] - row[x], below[x] - above[x]
                backwards = dx * row_cos[block] + dy * row_sin[block] < 0
                mirrored = (dy * row_cos[block] - dx * row_sin[block] < 0) != backwards
                angle = (np.int32(row_axes[block]) + backwards * (_ANGLES // 2)) & (_ANGLES - 1)
                out[x] = angle + mirrored * _ANGLES


@plain_kernel
def _fill_between(image: np.ndarray, frames: np.ndarray) -> None:
    for y in range(2, len(image) - 2):
        first = 3 - y % 2
        above, row, below = image[y - 1, first:], image[y, first - 1 :], image[y + 1, first:]
        own = frames[y, first:]
        for i in range((len(above) - 1) // 2):
            x, one = np.uint64(2 * i), np.uint64(1)
            # 1 where the vessel runs up and down, and 0 where it runs from side to side.
            upright = abs(
                np.float32(own[x] & (_ANGLES // 2 - 1)) * np.float32(4 / _ANGLES) - np.float32(1)
            )
            level = (row[x] + row[x + one + one]) * np.float32(0.5)
            row[x + one] = level + upright * ((above[x] + below[x]) * np.float32(0.5) - level)
