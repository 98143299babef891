"""Read an image across centrelines. Positions are complex: row + column × i."""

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
    at: np.ndarray,
    in_grey: np.ndarray,
    owners: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    traits: np.ndarray,
    scale: float,
) -> np.ndarray:
    """With shape (N_EDGE_FEATURES, pixels), for the pixels at the places `in_grey`.

    They lie `at` these places of the working image, whose pixels are `scale` times as large, and
    beside the centreline points `owners`. Each point's `traits` are its evidence, its half-width,
    and the mean and the inverse spread of the grey levels across it.
    """
    out = np.empty((N_EDGE_FEATURES, len(at)), np.float32)
    of_evidence, of_grey, rest = np.split(out, np.cumsum([len(_EVIDENCE_TAPS), len(_GREY_TAPS)]))
    outwards, levels = np.empty((2, len(at), 2), np.float32)
    lines = as_pairs(points), as_pairs(normals), traits
    _place_beside(as_pairs(at), owners, *lines, outwards, levels, rest[1:])
    _sample_across(evidence, as_pairs(at), outwards, _EVIDENCE_TAPS, of_evidence)
    taps, aside = _GREY_TAPS * np.float32(scale), np.float32(_ALONG * scale)
    _sample_grey(grey, as_pairs(in_grey), outwards, levels, taps, aside, of_grey, rest[0])
    own = np.clip(of_evidence[0], 0, 1)
    rest[-1] = np.sqrt(own) - np.sqrt(1 - own)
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


@plain_kernel
def _place_beside(
    at: np.ndarray,
    owners: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    traits: np.ndarray,
    outwards: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each pixel's way out from its centreline, its place beside it, and the line's traits."""
    half = np.float32(0.5)
    for i in range(len(at)):
        owner = owners[i]
        y, x = at[i, 0] - points[owner, 0], at[i, 1] - points[owner, 1]
        down, right = normals[owner, 0], normals[owner, 1]
        across, along = y * down + x * right, x * down - y * right
        side = np.copysign(np.float32(1), across)
        outwards[i, 0], outwards[i, 1] = side * down, side * right
        levels[i, 0], levels[i, 1] = traits[owner, 2], traits[owner, 3]
        out[0, i] = min(abs(across), np.float32(6)) * half
        out[1, i] = min(abs(across), np.float32(1.5))
        out[2, i] = min(abs(along), np.float32(3)) * half
        out[3, i], out[4, i] = traits[owner, 0], traits[owner, 1] * half


@inner_kernel
def _nearest(image: np.ndarray, y: np.float32, x: np.float32) -> np.float32:
    y = min(max(y + np.float32(0.5), np.float32(0)), np.float32(image.shape[0] - 1))
    x = min(max(x + np.float32(0.5), np.float32(0)), np.float32(image.shape[1] - 1))
    return image[np.uint32(np.int32(y)), np.uint32(np.int32(x))]


@plain_kernel
def _sample_grey(
    grey: np.ndarray,
    at: np.ndarray,
    outwards: np.ndarray,
    levels: np.ndarray,
    taps: np.ndarray,
    aside: np.float32,
    out: np.ndarray,
    own: np.ndarray,
) -> None:
    for i in range(len(at)):
        own[i] = (_nearest(grey, at[i, 0], at[i, 1]) - levels[i, 0]) * levels[i, 1]
        down, right = outwards[i, 0], outwards[i, 1]
        for j in range(len(taps)):
            y, x = at[i, 0] + taps[j] * down, at[i, 1] + taps[j] * right
            ahead = _nearest(grey, y - aside * right, x + aside * down)
            behind = _nearest(grey, y + aside * right, x - aside * down)
            out[j, i] = ((ahead + behind) * np.float32(0.5) - levels[i, 0]) * levels[i, 1]
