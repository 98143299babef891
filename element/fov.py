"""Find the field of view (FOV): the part of the frame that shows retina."""

import cv2
import numpy as np

from element.arrays import as_image

_SURVEY_SIDE = 300  # the outline is smooth, so a thumbnail finds it
_RIM_LEVEL = 0.07  # the rim lies this far from the border's grey towards the retina's


def find_fov(image: np.ndarray) -> np.ndarray:
    """Find the field of view of a retinal image.

    Parameters
    ----------
    image : (H, W) or (H, W, 3) ndarray

    Returns
    -------
    (H, W) ndarray of bool
        The region inside a black or white border; all True if there is no border.
    """
    image = as_image(image)
    fov = np.zeros(image.shape[:2], np.uint8)
    window = _unpadded(image)
    outline = _outline(image[window])
    if outline is None:
        fov[window] = 1
    else:
        cv2.fillPoly(fov[window], [outline.astype(np.int32)], 1)
    return fov.view(bool)


def _unpadded(image: np.ndarray) -> tuple[slice, slice]:
    """Cut off margins of one exact colour, which can differ from the camera's own border."""
    bounds = []
    for lines in (image, image.swapaxes(0, 1)):
        sample = lines[:, :: max(1, lines.shape[1] // 64)].reshape(len(lines), -1)
        padding = (sample == sample[0]).all(axis=1) & (np.ptp(lines[0], axis=0) == 0).all()
        trailing = (sample == sample[-1]).all(axis=1) & (np.ptp(lines[-1], axis=0) == 0).all()
        start, stop = int(padding.argmin()), len(lines) - int(trailing[::-1].argmin())
        bounds.append(slice(start, stop) if start < stop else slice(0, len(lines)))
    return bounds[0], bounds[1]


def _outline(image: np.ndarray) -> np.ndarray | None:
    """The FOV as a polygon of (x, y) points, or None without a border."""
    if min(image.shape[:2]) < 32:
        return None
    step = max(1, min(round(max(image.shape[:2]) / _SURVEY_SIDE), min(image.shape[:2]) // 32))
    survey = np.ascontiguousarray(image[step // 2 :: step, step // 2 :: step])
    if survey.ndim == 3:
        red, green, blue = cv2.split(survey)
        survey = cv2.max(cv2.max(red, green), blue)
    survey = cv2.medianBlur(survey, 3).astype(np.float32)

    height, width = survey.shape
    side = max(1, min(height, width) // 22)
    ends = (slice(side, 2 * side + 1), slice(-2 * side - 1, -side))  # inset: scans have a frame
    corners = np.stack([survey[rows, columns].ravel() for rows in ends for columns in ends])
    retina = float(np.median(survey[height // 5 : -height // 5 : 3, width // 5 : -width // 5 : 3]))
    if np.median(corners) > retina:  # a negative has a white border
        white = float(survey.max())
        survey, corners, retina = white - survey, white - corners, white - retina

    # Text or a label may fill one corner, so the second brightest speaks for the border.
    low, middle, high = np.sort(corners)[:, corners.shape[1] * np.arange(1, 4) // 4].T
    border, roughness = np.sort(middle)[2], np.sort(high - low)[2]
    contrast, ceiling = retina - border, border + roughness
    if border >= 0.75 * retina or roughness > 0.12 * contrast:
        return None
    outline = _largest_contour(_without_tabs(survey > ceiling + _RIM_LEVEL * contrast))
    if outline is None:
        return None
    # Dark corners that are neither flat nor sharply cut off are vignetting, not a border.
    steps = cv2.morphologyEx(survey, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    sharpness = np.median(steps[outline[:, 0, 1], outline[:, 0, 0]])
    if sharpness < 5 * roughness or (border > 0.2 * retina and sharpness < 0.2 * contrast):
        return None

    # The hull takes in a dim periphery, but must not span the empty bays of a montage.
    hull = cv2.convexHull(outline)[:, 0]
    lit = cv2.fillConvexPoly(np.zeros(survey.shape, np.uint8), hull, 1) & (survey > ceiling)
    shore = _largest_contour(lit)
    if shore is not None and cv2.contourArea(shore) < 0.99 * cv2.contourArea(hull):
        hull = shore[:, 0]

    points = hull.astype(np.float64) * step + step // 2
    points[hull == 0] = 0
    return np.where(hull == (width - 1, height - 1), np.array(image.shape[1::-1]) - 1, points)


def _without_tabs(mask: np.ndarray) -> np.ndarray:
    """Open with a large disc, to drop text and the orientation tab that cameras put on the rim."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    radius = 0.25 * min(float(depth.max()), *mask.shape)
    shallow = (depth <= radius).view(np.uint8)
    return (mask & (cv2.distanceTransform(shallow, cv2.DIST_L2, 5) <= radius + 1)).view(np.uint8)


def _largest_contour(mask: np.ndarray) -> np.ndarray | None:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(contours, key=cv2.contourArea, default=None)
