"""Turn a picture the same way up, however it was mirrored or turned before it came.

Many steps favour a side or a direction a little, and that decides whether the faintest twigs are
found. In one orientation, a mirrored copy gets exactly the mirrored mask.
"""

from typing import NamedTuple

import cv2
import numpy as np

from element.inputs.images import green_channel

_SAMPLES = 64  # along each half of each side


class Turn(NamedTuple):
    """One of the eight symmetries of a square: first the flips, then the transposition."""

    flips_rows: bool = False
    flips_columns: bool = False
    transposes: bool = False

    @property
    def back(self) -> "Turn":
        """The turn that undoes this one."""
        return Turn(self.flips_columns, self.flips_rows, True) if self.transposes else self

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """To an image or a mask. If there is nothing to do, it is not copied."""
        turned = pixels.view(np.uint8) if pixels.dtype == bool else pixels
        if self.flips_rows or self.flips_columns:
            turned = cv2.flip(turned, -int(self.flips_columns) if self.flips_rows else 1)
        return (cv2.transpose(turned) if self.transposes else turned).view(pixels.dtype)

    def window(self, window: tuple[slice, slice], shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Where a rectangle of a picture with this shape comes to lie."""
        rows, columns = (
            slice(side - span.stop, side - span.start) if is_flipped else span
            for span, side, is_flipped in zip(window, shape[:2], self[:2], strict=True)
        )
        return (columns, rows) if self.transposes else (rows, columns)


def find_turn(image: np.ndarray) -> Turn:
    """The turn after which the brightest parts lie to the right of the rest, and a little below.

    It does not refer to the frame, so a shift or a crop seldom changes it.
    """
    rows, columns = (_mirrored_places(side) for side in image.shape[:2])
    light = green_channel(image)[rows][:, columns].astype(float)
    weight = light**2
    weight = weight / (weight.sum() or 1) - light / (light.sum() or 1)
    down, right = weight.sum(axis=1) @ rows, weight.sum(axis=0) @ columns
    return Turn(bool(down < 0), bool(right < 0), bool(abs(down) > abs(right)))


def _mirrored_places(side: int) -> np.ndarray:
    first_half = np.arange(1, 2 * _SAMPLES, 2) * side // (4 * _SAMPLES)
    return np.concatenate([first_half, side - 1 - first_half[::-1]])
