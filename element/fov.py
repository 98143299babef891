"""Find the field of view (FOV): the part of the frame that shows retina."""

import cv2
import numpy as np

from element.arrays import as_image, strongest_channel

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
    size = (image.shape[1] // step, image.shape[0] // step)
    small = np.ascontiguousarray(image[step // 2 :: step, step // 2 :: step][: size[1], : size[0]])
    small = cv2.medianBlur(strongest_channel(np.atleast_3d(small)), 3).astype(np.float32)

    # Usually the second brightest corner speaks for the border, since text may fill one, and is
    # read a little way in, past a scan's frame. A tight crop leaves only the tip of the darkest.
    side = max(1, min(size) // 22)
    for start, stop, rank in ((side, 2 * side + 1, 2), (0, side // 2 + 2, 0)):
        ends = (slice(start, stop), slice(-stop, -start or None))
        corners = np.stack([small[rows, columns].ravel() for rows in ends for columns in ends])
        outline = _outline_within_border(small, corners, rank)
        if outline is not None:
            points = np.where(outline == 0, 0, outline * step + step // 2)
            return np.where(outline + 1 == size, np.subtract(image.shape[1::-1], 1), points)
    return None


def _outline_within_border(image: np.ndarray, corners: np.ndarray, rank: int) -> np.ndarray | None:
    """Take the corner of the given rank in darkness for the border, if it looks like one."""
    height, width = image.shape
    retina = float(np.median(image[height // 5 : -height // 5 : 3, width // 5 : -width // 5 : 3]))
    if rank and np.median(corners) > retina:  # a negative has a white border
        white = float(image.max())
        image, corners, retina = white - image, white - corners, white - retina

    low, middle, high = np.sort(corners)[:, corners.shape[1] * np.arange(1, 4) // 4].T
    border, roughness = np.sort(middle)[rank], np.sort(high - low)[rank]
    contrast = retina - border
    ceiling = border + roughness + 1e-4 * contrast  # clear of ties, which rounding would decide
    if border >= (0.75 if rank else 0.15) * retina or roughness > 0.12 * contrast:
        return None
    outline = _largest_contour(_without_tabs(image > ceiling + _RIM_LEVEL * contrast))
    if outline is None:
        return None
    # Dark corners that are neither flat nor sharply cut off are vignetting, not a border.
    steps = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    sharpness = np.median(steps[outline[:, 0, 1], outline[:, 0, 0]])
    doubtful = border > 0.2 * retina or not rank
    if sharpness < 5 * roughness or (doubtful and sharpness < 0.2 * contrast):
        return None
    # One dark corner is weak evidence: all that it cuts off must be as dark.
    if not rank:
        outside = image[cv2.fillPoly(np.zeros(image.shape, np.uint8), [outline], 1) == 0]
        if not outside.size or np.mean(outside > ceiling + _RIM_LEVEL * contrast) > 0.05:
            return None

    # The hull takes in a dim periphery, but must not span the empty bays of a montage.
    hull = cv2.convexHull(outline)[:, 0]
    lit = cv2.fillConvexPoly(np.zeros(image.shape, np.uint8), hull, 1) & (image > ceiling)
    shore = _largest_contour(lit)
    if shore is not None and cv2.contourArea(shore) < 0.99 * cv2.contourArea(hull):
        return shore[:, 0]
    return hull


def _without_tabs(mask: np.ndarray) -> np.ndarray:
    """Open with a large disc, to drop text and the orientation tab that cameras put on the rim."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
    radius = 0.25 * min(float(depth.max()), *mask.shape)
    shallow = (depth <= radius).view(np.uint8)
    return (mask & (cv2.distanceTransform(shallow, cv2.DIST_L2, 5) <= radius + 1)).view(np.uint8)


def _largest_contour(mask: np.ndarray) -> np.ndarray | None:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return max(contours, key=cv2.contourArea, default=None)
