"""Level straight steps in the light: along the frame, and between pictures side by side."""

import cv2
import numpy as np

_STEP = 4  # times the usual difference between neighbours, along half of a line or more
_MOST = 8  # more seams than this are the blocks of a compressed or enlarged image
_SMOOTHING, _FEATHER = 5, 40  # pixels, along a seam and away from it
_RULE, _THINNEST_RULE = 1 / 100, 4  # of the shorter side, and in pixels: how far in one may reach
_LEAST_SIDE = 0.15  # of a side, along which the field must meet the frame
_VISIBLE = 0.02  # of the light


def level_frame(grey: np.ndarray, fov: np.ndarray) -> None:
    """In place: even out a darker or lighter last few rows, as video and rough crops leave.

    The image is mirrored at its frame, where they would make a vessel.
    """
    if min(grey.shape) < 2 * _FEATHER:
        return
    depth = max(_THINNEST_RULE, round(_RULE * min(grey.shape)))
    for image, inside in ((grey, fov), (grey.T, fov.T)):
        for way in (1, -1):
            lines, along = image[::way][: depth + 1], inside[::way][0] & inside[::way][depth]
            if np.count_nonzero(along) < _LEAST_SIDE * len(along):
                continue
            light = lines[:, along] + 1
            ratios = np.sort(light[:-1] / light[-1])
            low, middle, high = ratios[:, light.shape[1] * np.arange(1, 4) // 4].T
            # Along most of the side, unlike grain or a vessel.
            if low.max() > 1 + _VISIBLE or high.min() < 1 - _VISIBLE:
                lines[:-1, along] = np.clip(light[:-1] / middle[:, None] - 1, 0, 255)


def level_seams(grey: np.ndarray) -> None:
    """In place: spread each straight step in the lighting, whose dark side passes for a vessel."""
    if min(grey.shape) < 2 * _FEATHER:
        return
    for image in (grey, grey.T):
        steps = np.median(abs(np.diff(image[:: len(image) // 48], axis=1)), axis=0)
        beside = np.maximum(np.roll(steps, 1), np.roll(steps, -1))
        seams = np.flatnonzero((steps > _STEP * np.median(steps) + 1) & (steps > 2 * beside)) + 1
        seams = seams[(seams > _FEATHER) & (seams < len(steps) - _FEATHER)]  # no picture is so thin
        for seam in seams if len(seams) <= _MOST else ():
            step = image[:, [seam]] - image[:, [seam - 1]]
            half = cv2.GaussianBlur(step, (1, 6 * _SMOOTHING + 1), 0, sigmaY=_SMOOTHING) / 2
            for side, sign in ((image[:, seam:], -1), (image[:, seam - 1 :: -1], 1)):
                near = side[:, : 3 * _FEATHER]
                near += sign * half * np.exp(-((np.arange(near.shape[1]) / _FEATHER) ** 2))
                np.clip(near, 0, 255, out=near)
