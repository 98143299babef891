"""Find the field of view (FOV): the part of the frame that shows retina.

A frame is peeled from the outside in. Paint is taken away, then a dark border. A rectangle that
is left, such as a figure's panel or a viewer's canvas, is a frame in its turn.
"""

import cv2
import numpy as np

from element.inputs.images import as_image, strongest_channel
from element.preprocessing.border import (
    covered,
    find_crisp_fields,
    find_soft_fields,
    is_convex,
    is_rectangle,
)
from element.preprocessing.orientation import find_turn
from element.preprocessing.paint import BLACK, find_paint
from element.preprocessing.resampling import thumbnail
from element.preprocessing.rim import Window, fit_outline, panel

_THUMBNAIL_SIDE = 300  # the outline is smooth, so a thumbnail finds it
_SMALLEST_SIDE = 32
_RULE = 2  # pixels of the thumbnail
_PAINTED_FIELD = 0.05  # of a field: more paint than this is a toolbar, not glare
_CANVAS_SHARE = 0.1  # of the frame, in exactly one grey
_NESTING = 3  # a window, its canvas, and the photograph on that
_FRACTION_BITS = 4  # of a polygon's coordinates
_LIGHT, _RINGING = 60, 16  # grey levels: a margin that is no border, and what JPEG may add to it


def find_fov(image: np.ndarray) -> np.ndarray:
    """Find the field of view of a retinal image.

    Parameters
    ----------
    image : (H, W) or (H, W, 3) ndarray

    Returns
    -------
    (H, W) ndarray of bool
        What lies within any border, margins and toolbars; all True if there are none.
    """
    image = as_image(image)
    turn = find_turn(image)  # as segmenting does, so that both find the very same field
    return turn.back.apply(find_fov_as_it_lies(turn.apply(image)))


def find_fov_as_it_lies(image: np.ndarray) -> np.ndarray:
    """The same for a validated image, which is not turned first."""
    fov = np.zeros(image.shape[:2], np.uint8)
    _mark_fields(image, fov, _NESTING)
    return fov.view(bool)


def _mark_fields(image: np.ndarray, fov: np.ndarray, nesting: int) -> None:
    window = _unpadded(image)
    image, fov = image[window], fov[window]
    if min(fov.shape) < _SMALLEST_SIDE:
        fov[:] = 1
        return
    step = max(1, min(max(fov.shape) / _THUMBNAIL_SIDE, min(fov.shape) / _SMALLEST_SIDE))
    size = np.round(np.divide(fov.shape[::-1], step)).astype(int)
    outlines = _outlines(thumbnail(image, size.tolist()))
    if not outlines:
        fov[:] = 1
    last = np.subtract(fov.shape[::-1], 1)
    for outline in outlines:
        scaled = (outline + 0.5) * (last + 1) / size - 0.5
        points = np.select([outline == 0, outline == size - 1], [0, last], scaled)
        doubt = round(step) + 3
        if not is_rectangle(outline):
            points = fit_outline(image, points, doubt)
        elif nesting and 0 < fov[box := panel(image, points, doubt)].size < fov.size:
            _mark_fields(image[box], fov[box], nesting - 1)
            continue
        fixed = np.rint(points * 2**_FRACTION_BITS).astype(np.int32)
        cv2.fillPoly(fov, [fixed], 1, shift=_FRACTION_BITS)


def _outlines(small: np.ndarray) -> list[np.ndarray]:
    """The fields of a thumbnail, as polygons of (x, y) points."""
    brightness, paint = _brightness(small), find_paint(small)
    # Paint that does not reach the frame is a saturated disc or a leak.
    if paint[[0, -1]].any() or paint[:, [0, -1]].any():
        outlines = _within_border(small, brightness, alone=True)
        if _leaves_out(outlines, paint):
            return outlines
        panels = _on_black(~paint)
        if all(map(is_rectangle, panels)) and _leaves_out(panels, paint):
            return panels
        outlines = _on_black(_above_canvas(brightness * ~paint))
        if outlines and all(map(is_convex, outlines)):  # or the paint is a JPEG's flat patches
            # A flat streak in a camera's grey border is no reason to take the rest for retina.
            plain = _within_border(small, brightness)
            is_tighter = sum(map(cv2.contourArea, plain)) < sum(map(cv2.contourArea, outlines))
            return plain if is_tighter and _leaves_out(plain, paint) else outlines
    return _within_border(small, brightness) or find_soft_fields(brightness, _glare(small))


def _leaves_out(outlines: list[np.ndarray], paint: np.ndarray) -> bool:
    """Whether these fields leave out some of the frame, and hold no more paint than glare is."""
    inside = covered(outlines, paint.shape).view(bool)
    return bool(0 < inside.mean() < 1 and paint[inside].mean() < _PAINTED_FIELD)


def _brightness(small: np.ndarray) -> np.ndarray:
    """Without any rule around the picture, which would enclose its border."""
    grey = cv2.medianBlur(np.ascontiguousarray(strongest_channel(small)), 3)
    for lines in (grey, grey[::-1], grey.T, grey.T[::-1]):
        np.minimum(lines[:_RULE], lines[_RULE], out=lines[:_RULE])
    return grey.astype(np.float32)


def _within_border(
    small: np.ndarray, brightness: np.ndarray, alone: bool = False
) -> list[np.ndarray]:
    """The fields within a dark border, or within the white one of a negative."""
    if outlines := find_crisp_fields(brightness, alone):
        return outlines
    darkness = _brightness(small.max() - small)
    is_negative = np.median(darkness[np.ix_(*[[_RULE, -1 - _RULE]] * 2)]) < 0.5 * darkness.mean()
    return find_crisp_fields(darkness, alone) if is_negative else []


def _above_canvas(brightness: np.ndarray) -> np.ndarray:
    """Less the grey of a viewer's canvas, where that is too dark to have been taken for paint."""
    counts = np.bincount(brightness.astype(int).ravel(), minlength=BLACK + 1)[1 : BLACK + 1]
    canvas = 1 + counts.argmax() if counts.max() > _CANVAS_SHARE * brightness.size else 0
    return np.maximum(brightness - canvas, 0)


def _on_black(brightness: np.ndarray) -> list[np.ndarray]:
    """The fields of an image whose border is known to be 0, though it may not fill a corner."""
    margin = min(brightness.shape) // 8 + 2
    padded = np.pad(brightness, margin).astype(np.float32)
    return [outline - margin for outline in find_crisp_fields(padded)]


def _glare(small: np.ndarray) -> np.ndarray:
    """Where an image that is mostly red is not: light from a retina has passed through blood."""
    smooth = np.atleast_3d(cv2.blur(small, (7, 7)))
    cold = strongest_channel(smooth) > smooth[..., 0]
    return cold & (smooth[cold, 0].sum() < 0.3 * smooth[..., 0].sum())


def _unpadded(image: np.ndarray) -> Window:
    """Cut off margins of one colour, which can differ from the camera's own border."""
    bounds = []
    for lines in (image, image.swapaxes(0, 1)):
        start, stop = _margin(lines), len(lines) - _margin(lines[::-1])
        bounds.append(slice(start, stop) if start < stop else slice(0, len(lines)))
    return bounds[0], bounds[1]


def _margin(lines: np.ndarray) -> int:
    """How many leading lines are all of one colour; 0 if every line is."""
    if lines.dtype == np.uint8 and (colour := lines[0, 0]).min() > _LIGHT:
        count = _alike(lines, _RINGING)
        # A hazy picture is nearly of one colour too, but has grain and does not end in a step.
        offsets = abs(lines[[0, count, min(count + 1, len(lines) - 1)]] - np.int16(colour))
        if count and offsets[0].mean() < _RINGING / 5 and offsets[1:].max() > 4 * _RINGING:
            return count
    return _alike(lines, 0)


def _alike(lines: np.ndarray, slack: int) -> int:
    first, start, block = np.full(lines.shape[1:], lines[0, 0]), 0, 1
    while start < len(lines):
        some = lines[start : start + block]
        unlike = abs(some - first.astype(np.int16)) > slack if slack else some != first
        differs = unlike.reshape(len(some), -1).any(axis=1)
        if differs.any():
            return start + int(differs.argmax())
        start, block = start + block, min(2 * block, 32)
    return 0
