"""Measure dark and bright ridges over a pyramid of half octaves.

Every pixel is counted, at scales that are fixed in the image's own pixels, so the answer does
not depend on where the pixel grid or the frame happens to lie.
"""

import math
from collections.abc import Iterator
from itertools import count, zip_longest
from typing import NamedTuple

import cv2
import numpy as np

from element.features.jit import inner_kernel, plain_kernel
from element.preprocessing.resampling import resize
from element.runtime.threads import ParallelMap

_FEWEST_PIXELS = 700  # on a smaller level, the optic disc or a lesion passes for a vessel
_RIM = 0.03  # of the frame's shorter side: flare makes ridges there
_DEEPEST_VOTE = 0.5  # times the level's roughness; or one drawn line would outvote a faint tree
_REACH = 8  # of _ridge_energy, in pixels
_STEPS_PER_GREY = 64  # the kernel works in 16 bits, of which twice as many fit in a vector
_BLOCK = 16384  # pixels that stay in the cache through all the directions
_LANES = 1024  # running sums side by side, since a single one cannot be vectorised

# For eight directions, the (row, column) step to a ridge's bank, and two steps along it.
_NORMALS = np.exp(1j * np.pi * np.arange(8) / 8)
_STEPS = np.outer(_NORMALS, [2.3, 2.5j, 4.9j]).round().view(float).reshape(8, 3, 2).astype(np.int64)
_SLOPES = (65536 / np.hypot(*_STEPS[:, 0].T) - 1).astype(np.int16)  # depth per pixel, in 16 bits
_GAUSSIAN = cv2.getGaussianKernel(5, 0.8, cv2.CV_32F)


class RidgeSpectrum(NamedTuple):
    """One value for each level, from fine to coarse."""

    scale: np.ndarray  # the side of its pixels
    trust: np.ndarray  # fades as the levels get small, since a cut would be a step in the width
    roughness: np.ndarray  # the mean absolute Laplacian
    dark: np.ndarray  # the mean energy of ridges
    bright: np.ndarray
    dark_votes: np.ndarray  # the same, but no ridge counts for more than a faint vessel
    bright_votes: np.ndarray


def ridge_spectrum(
    pictures: list[tuple[np.ndarray, np.ndarray]], first: int, parallel_map: ParallelMap = map
) -> RidgeSpectrum:
    """From the level whose pixels are `first` half octaves larger than the image's.

    Each picture is a grey image with its field of view. Their spectra are averaged, so that one
    picture gives the same alone and beside a copy.
    """
    pyramids = [list(parallel_map(_measure, _pyramid(*picture, first))) for picture in pictures]
    rows = []
    for index, levels in enumerate(zip_longest(*pyramids), first):
        pixels, *sums = np.sum([level for level in levels if level is not None], axis=0)
        trust = min(max(np.log2(pixels / len(pictures) / _FEWEST_PIXELS) / 2, 0.01), 1)
        rows.append((2 ** (index / 2), trust, *np.divide(sums, pixels)))
    return RidgeSpectrum(*np.reshape(rows, (-1, len(RidgeSpectrum._fields))).T)


def _pyramid(
    grey: np.ndarray, fov: np.ndarray, first: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each smoothed level, and the part of it that is clear of the rim."""
    level = grey
    inside: np.ndarray = fov.view(np.uint8)
    for index in count(first):
        size = [round(side / 2 ** (index / 2)) for side in grey.shape[::-1]]
        if min(size) <= 2 * _REACH:
            return
        if index:
            inside = cv2.resize(inside, size, interpolation=cv2.INTER_NEAREST_EXACT)
        side = 2 * max(5, round(_RIM * min(size))) + 1
        clear = cv2.erode(inside, np.ones((side, side), np.uint8))
        if cv2.countNonZero(clear) < (_FEWEST_PIXELS if index > first else 1):
            return
        if index > first:
            level = cv2.resize(_smoothed(level), size)
        else:
            level = _smoothed(resize(level, size) if index else level)
        yield level, clear


def _measure(level_and_clear: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The number of clear pixels; then their sums of roughness, and of each kind of energy."""
    level, clear = level_and_clear
    steps = np.multiply(level, _STEPS_PER_GREY, np.empty(level.shape, np.int16), casting="unsafe")
    whole, counted = _padded(steps, cv2.BORDER_REFLECT), _padded(clear, cv2.BORDER_CONSTANT)
    pixels, width = cv2.countNonZero(clear), level.shape[1] + 2 * _REACH
    roughness = cv2.norm(cv2.Laplacian(level, -1), cv2.NORM_L1, clear)
    cap = np.float32((_DEEPEST_VOTE * _STEPS_PER_GREY * roughness / pixels + 1) ** 1.5)
    sums = np.zeros((4, _LANES), np.float32)
    scratch = np.empty((3, _BLOCK + 2 * _REACH * width), np.int16)
    _ridge_energy(whole, counted, _REACH * width, abs(_STEPS @ (width, 1)), cap, scratch, sums)
    return np.array([pixels, roughness, *sums.sum(axis=1, dtype=float) / _STEPS_PER_GREY**1.5])


def _smoothed(level: np.ndarray) -> np.ndarray:
    return cv2.sepFilter2D(level, -1, _GAUSSIAN, _GAUSSIAN)


def _padded(level: np.ndarray, border: int) -> np.ndarray:
    return cv2.copyMakeBorder(level, _REACH, _REACH, _REACH, _REACH, border).ravel()


@plain_kernel
def _ridge_energy(
    level: np.ndarray,
    clear: np.ndarray,
    margin: int,
    offsets: np.ndarray,
    cap: np.float32,
    scratch: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Sum the energy of dark and of bright ridges, then of both with each pixel's held to `cap`.

    It is the depth that a ridge keeps on both sides over 10 pixels, to the power 1.5. The image
    is flat, and its `clear` pixels lie `margin` from its ends. Slices stand in for offsets, so
    that the loops are vectorised.
    """
    dark, bright, depth = scratch[0], scratch[1], scratch[2]
    for start in range(margin, len(level) - margin, _BLOCK):
        n = min(_BLOCK, len(level) - margin - start)
        for i in range(n):
            dark[i] = bright[i] = 0
        for k in range(len(offsets)):
            bank, near, far = offsets[k, 0], offsets[k, 1], offsets[k, 2]
            _depths(level[start - far - bank :], bank, _SLOPES[k], depth[: n + 2 * far])
            p, q, r = depth, depth[far - near :], depth[far:]
            s, t = depth[far + near :], depth[2 * far :]
            for i in range(n):
                dark[i] = max(dark[i], min(min(min(p[i], q[i]), min(r[i], s[i])), t[i]))
            for i in range(n):
                bright[i] = min(bright[i], max(max(max(p[i], q[i]), max(r[i], s[i])), t[i]))
        for kind in range(2):
            total, votes = sums[kind], sums[kind + 2]
            for first in range(0, n, _LANES):
                deepest, counted = scratch[kind][first:n], clear[start + first :]
                for i in range(min(_LANES, n - first)):
                    value = abs(np.float32(deepest[i])) * np.float32(counted[i])
                    value *= math.sqrt(value)
                    total[i] += value
                    votes[i] += value if value < cap else cap


@inner_kernel
def _depths(left: np.ndarray, bank: int, slope: np.int16, out: np.ndarray) -> None:
    """How far each pixel lies below both its banks, or (if negative) above both."""
    centre, right = left[bank:], left[2 * bank :]
    for i in range(len(out)):
        a, b = np.int16(left[i] - centre[i]), np.int16(right[i] - centre[i])
        depth = max(min(a, b), min(max(a, b), np.int16(0)))
        out[i] = np.int32(np.int32(depth) * np.int32(slope)) >> 16
