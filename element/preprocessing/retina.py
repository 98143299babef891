"""Look at an image before any work on it: channel, field of view, marks, polarity and scale."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from element.errors import InputError
from element.features.jit import plain_kernel
from element.inputs.checks import check_same_size
from element.inputs.images import green_channel
from element.inputs.masks import as_mask
from element.preprocessing.fov import find_fov_as_it_lies
from element.preprocessing.marks import find_marks, paint_out
from element.preprocessing.orientation import Turn, find_turn
from element.preprocessing.ridges import Polarity, RidgeEstimate, estimate_polarity_and_width
from element.preprocessing.rim import Window, window_around
from element.preprocessing.seams import level_frame, level_seams
from element.runtime.threads import ParallelMap, together


@dataclass(frozen=True, eq=False)
class RetinalImage:
    """The part of an image that shows retina, and what was found out about it."""

    grey: np.ndarray  # the window only: float32 from 0 to 255, with the vessels turned dark
    fov: np.ndarray  # the whole frame
    window: tuple[slice, slice]
    polarity: Polarity
    vessel_width: float
    width_is_given: bool
    has_ridges: bool
    is_red: bool = False  # as a colour photograph is, and no angiogram
    lash_share: float = 0  # of the field of view, that lashes hide, or may pass for vessels in

    def in_frame(self, mask: np.ndarray) -> np.ndarray:
        """Put a mask of the window into the whole frame."""
        whole = np.zeros(self.fov.shape, bool)
        whole[self.window] = mask
        return whole

    def turned(self, turn: Turn) -> "RetinalImage":
        window = turn.window(self.window, self.fov.shape)
        return replace(self, grey=turn.apply(self.grey), fov=turn.apply(self.fov), window=window)


def inspect_upright(
    image: np.ndarray,
    fov: ArrayLike | None,
    polarity: str,
    vessel_width: float | None,
    parallel_map: ParallelMap = map,
) -> tuple[Turn, np.ndarray, RetinalImage]:
    """The turn that a validated image needs; then the image, and its retina, so turned."""
    turn = find_turn(image)
    if fov is not None:
        fov = as_mask(fov)
        check_same_size("field of view", fov, "image", image)
        fov = turn.apply(fov)
    image = turn.apply(image)
    return turn, image, inspect_image(image, fov, polarity, vessel_width, parallel_map)


def inspect_image(
    image: np.ndarray,
    fov: np.ndarray | None = None,
    polarity: str = "auto",
    vessel_width: float | None = None,
    parallel_map: ParallelMap = map,
) -> RetinalImage:
    """Work out whatever the caller has not given."""
    choices: dict[str, Polarity | None] = {"auto": None, "dark": "dark", "bright": "bright"}
    if polarity not in choices:
        raise InputError(f"the polarity must be auto, dark or bright, not {polarity!r}")
    if vessel_width is not None and not 1 <= vessel_width <= 1000:
        raise InputError(f"the vessel width must be from 1 to 1000 pixels, not {vessel_width}")
    fov = find_fov_as_it_lies(image) if fov is None else fov
    left, top, width, height = cv2.boundingRect(fov.view(np.uint8))
    if not width:
        raise InputError("the field of view is empty: its mask must be white on the retina")
    window = window_around(
        green_channel(image), fov, np.s_[top : top + height, left : left + width]
    )
    pixels, inside, is_red = image[window], fov[window], _is_red(image, fov)
    white = 255 if image.dtype == np.uint8 else _white_level(float(green_channel(pixels).max()))

    def read_ridges(marked: np.ndarray | None) -> tuple[np.ndarray, RidgeEstimate]:
        grey = _green(image, window)
        if white != 255:
            grey /= np.float32(white)
            grey *= 255
        if marked is not None:
            paint_out(grey, marked, inside)
        level_frame(grey, inside)
        if inside[0].all() and inside.all():
            level_seams(grey)
        given = choices[polarity]
        return grey, estimate_polarity_and_width(grey, inside, given, is_red, parallel_map)

    # Few images have marks, so the ridges do not wait to hear of them.
    steps = partial(read_ridges, None), partial(find_marks, pixels, inside, white)
    unmarked, marks = together(parallel_map, *steps)
    grey, found = read_ridges(marks.pixels) if marks else unmarked
    return RetinalImage(
        grey if found.polarity == "dark" else _with_dark_vessels(grey, inside),
        fov,
        window,
        found.polarity,
        vessel_width or found.vessel_width,
        vessel_width is not None,
        found.has_ridges,
        is_red,
        marks.lash_share * (marks.lash_doubt if found.polarity == "dark" else 1) if marks else 0,
    )


def _green(image: np.ndarray, window: Window) -> np.ndarray:
    """A float32 copy of the window's green channel, in one pass."""
    if image.ndim == 2 or image.dtype != np.uint8:
        return green_channel(image[window]).astype(np.float32)
    grey = np.empty(image[window].shape[:2], np.float32)
    _copy_green(image[window[0]].reshape(len(grey), -1), int(window[1].start), grey)
    return grey


@plain_kernel
def _copy_green(rows: np.ndarray, left: int, out: np.ndarray) -> None:
    for y in range(len(out)):
        row, grey = rows[y][3 * left + 1 :], out[y]
        for x in range(len(grey)):
            grey[x] = row[np.uint64(3 * x)]


def _is_red(image: np.ndarray, fov: np.ndarray) -> bool:
    """Whether it looks like a colour photograph, in which vessels are always dark."""
    if image.ndim == 2:
        return False
    sparse = np.s_[:: 1 + len(fov) // 50, :: 1 + fov.shape[1] // 50]
    red, green, blue = image[sparse][fov[sparse]].sum(axis=0, dtype=np.float64)
    return bool(red > 1.03 * max(green, blue))


def _with_dark_vessels(grey: np.ndarray, fov: np.ndarray) -> np.ndarray:
    """Turn bright vessels dark, so that one model serves both polarities."""
    inside, peak = cv2.mean(grey, fov.view(np.uint8))[0], cv2.minMaxLoc(grey, fov.view(np.uint8))[1]
    beside = grey[::4, 2:][fov[::4, 2:] < fov[::4, :-2]]
    has_border = beside.size > 0 and not fov[np.ix_([0, -1], [0, -1])].all()  # gutters are none
    is_on_black = inside < peak / 4 or (has_border and np.median(beside) < inside)
    if not is_on_black:
        return grey.max() - grey  # undoes a negative
    # In an angiogram the light varies by a factor, which the reciprocal keeps a factor.
    return np.float32(255 * inside) / (grey + np.float32(inside + 1e-6))


def _white_level(peak: float) -> float:
    """What stands for white, whether the values run to 1 or to a number of bits."""
    if peak > 2:
        return 2 ** np.ceil(np.log2(peak + 1)) - 1
    return 1 if 0.1 < peak <= 1 else peak or 255
