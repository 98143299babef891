"""Read an image across centrelines. Positions are complex: row + column × i."""

from collections.abc import Sequence

import numpy as np

from .jit import inner_kernel, plain_kernel

_WIDEST = 12  # half-width, in working pixels: four times that of the main vessels
# Where an edge pixel looks, in working pixels outwards from its centreline.
_EVIDENCE_TAPS = np.array([0, -1.5, 1], np.float32)
_GREY_TAPS = np.array([-1.6, -0.7, 0, 0.7, 1.6], np.float32)
_ALONG = 0.9  # each grey tap is the mean of two samples, this far ahead and behind
N_EDGE_FEATURES = len(_EVIDENCE_TAPS) + len(_GREY_TAPS) + 7


def as_pairs(positions: np.ndarray) -> np.ndarray:
    """Complex64 as float32 of shape (n, 2), with which kernels compile and run faster."""
    return positions.view(np.float32).reshape(-1, 2)


def sample_across(
    image: np.ndarray, points: np.ndarray, steps: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """The image at `point + offset × step`, with shape (offsets, points)."""
    out = np.empty((len(offsets), len(points)), np.float32)
    _sample_across(image, as_pairs(points), as_pairs(steps), offsets, out)
    return out


def peaks_and_half_widths(image: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """A bright ridge's height, and the mean distance on its two sides at which that is halved."""
    out = np.zeros((2, len(points)), np.float32)
    out[0] = sample_across(image, points, normals, np.zeros(1, np.float32))
    _half_widths(image, as_pairs(points), as_pairs(normals), out[0], out[1])
    return out


def edge_features(
    evidence: np.ndarray,
    grey: np.ndarray,
    pixels: np.ndarray,
    places: Sequence[np.ndarray],
    points: np.ndarray,
    normals: np.ndarray,
    traits: np.ndarray,
    scale: float,
) -> np.ndarray:
    """With shape (pixels, N_EDGE_FEATURES). Each of `pixels` is a row, a column and an owner.

    `places` has the place of each row and column of `grey` in the working image, whose pixels are
    `scale` times as large. An owner is the nearest centreline point. Its `traits` are its evidence,
    its half-width, and the mean and the inverse spread of the grey levels across it.
    """
    out = np.empty((len(pixels), N_EDGE_FEATURES), np.float32)
    lines = as_pairs(points), as_pairs(normals), traits
    _edge_features(evidence, grey, pixels, *places, *lines, np.float32(scale), out)
    return out


@inner_kernel
def _interpolate(image: np.ndarray, y: np.float32, x: np.float32) -> np.float32:
    last_row, last_column = np.float32(image.shape[0] - 1), np.float32(image.shape[1] - 1)
    y, x = min(max(y, np.float32(0)), last_row), min(max(x, np.float32(0)), last_column)
    top, left = np.uint32(np.int32(y)), np.uint32(np.int32(x))
    down, along = y - np.floor(y), x - np.floor(x)
    bottom, right = top + np.uint32(y < last_row), left + np.uint32(x < last_column)
    upper = image[top, left] + along * (image[top, right] - image[top, left])
    lower = image[bottom, left] + along * (image[bottom, right] - image[bottom, left])
    return upper + down * (lower - upper)


@plain_kernel
def _sample_across(
    image: np.ndarray, points: np.ndarray, steps: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(points)):
        for j in range(len(offsets)):
            y, x = points[i, 0] + steps[i, 0] * offsets[j], points[i, 1] + steps[i, 1] * offsets[j]
            out[j, i] = _interpolate(image, y, x)


@plain_kernel
def _half_widths(
    image: np.ndarray, points: np.ndarray, normals: np.ndarray, peaks: np.ndarray, out: np.ndarray
) -> None:
    # One side at a time: neighbouring points take as many steps, which the processor foresees.
    for side in (np.float32(1), np.float32(-1)):
        for i in range(len(points)):
            distance, before, half = np.float32(0), peaks[i], peaks[i] * np.float32(0.5)
            while distance < _WIDEST:
                step = side * (distance + np.float32(1))
                y, x = points[i, 0] + step * normals[i, 0], points[i, 1] + step * normals[i, 1]
                value = _interpolate(image, y, x)
                if value < half:
                    distance += (before - half) / (before - value)
                    break
                distance, before = distance + np.float32(1), value
            out[i] += distance * np.float32(0.5)


@inner_kernel
def _nearest(image: np.ndarray, y: np.float32, x: np.float32) -> np.float32:
    y = min(max(y + np.float32(0.5), np.float32(0)), np.float32(image.shape[0] - 1))
    x = min(max(x + np.float32(0.5), np.float32(0)), np.float32(image.shape[1] - 1))
    return image[np.uint32(np.int32(y)), np.uint32(np.int32(x))]


@plain_kernel
def _edge_features(
    evidence: np.ndarray,
    grey: np.ndarray,
    pixels: np.ndarray,
    row_places: np.ndarray,
    column_places: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    traits: np.ndarray,
    scale: np.float32,
    out: np.ndarray,
) -> None:
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    first_grey, first_own = len(_EVIDENCE_TAPS), len(_EVIDENCE_TAPS) + len(_GREY_TAPS)
    for i in range(len(pixels)):
        row, column, owner = pixels[i, 0], pixels[i, 1], pixels[i, 2]
        y, x = row_places[row], column_places[column]
        dy, dx = y - points[owner, 0], x - points[owner, 1]
        down, right = normals[owner, 0], normals[owner, 1]
        across, along = dy * down + dx * right, dx * down - dy * right
        down, right = down * np.copysign(one, across), right * np.copysign(one, across)  # outwards
        for j in range(len(_EVIDENCE_TAPS)):
            step = _EVIDENCE_TAPS[j]
            out[i, j] = _interpolate(evidence, y + step * down, x + step * right)

        level, gain, down, right = traits[owner, 2], traits[owner, 3], down * scale, right * scale
        aside_y, aside_x = np.float32(_ALONG) * right, np.float32(_ALONG) * down
        for j in range(len(_GREY_TAPS)):
            y = np.float32(row) + _GREY_TAPS[j] * down
            x = np.float32(column) + _GREY_TAPS[j] * right
            ahead = _nearest(grey, y - aside_y, x + aside_x)
            behind = _nearest(grey, y + aside_y, x - aside_x)
            out[i, first_grey + j] = ((ahead + behind) * half - level) * gain

        own, chance = out[i, first_own:], min(max(out[i, 0], zero), one)
        own[0] = (grey[row, column] - level) * gain
        own[1], own[2] = min(abs(across), np.float32(6)) * half, min(abs(across), np.float32(1.5))
        own[3] = min(abs(along), np.float32(3)) * half
        own[4], own[5] = traits[owner, 0], traits[owner, 1] * half
        own[6] = np.sqrt(chance) - np.sqrt(one - chance)
