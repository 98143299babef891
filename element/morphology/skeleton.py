"""Walk a skeleton: the runs of pixels between its forks and tips."""

from typing import NamedTuple

import cv2
import numpy as np

from element.features.jit import kernel

_DIAGONAL = 2**0.5
_WORTH_SEARCHING = 10  # steps for each pixel of the mask; blobs take more than a whole transform


class Paths(NamedTuple):
    """Runs of skeleton pixels. `ends` and `degree`, the paths that meet there, are (n, 2)."""

    pixels: np.ndarray  # of all paths, one after another
    starts: np.ndarray  # where each begins among them, and where the last one ends
    ends: np.ndarray
    degree: np.ndarray
    length: np.ndarray


def link_pixels(skeleton: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and (n, 8) neighbours of a skeleton with a blank frame; -1 is none.

    No link cuts across a corner: that would close a false loop.
    """
    flat, width = skeleton.ravel(), skeleton.shape[1]
    pixels = np.flatnonzero(flat)
    steps = np.array([-width - 1, -width, -width + 1, 1, width + 1, width, width - 1, -1])
    around = pixels[:, None] + steps
    is_on = flat[around]
    is_on[:, ::2] &= ~(is_on[:, 1::2] | np.roll(is_on[:, 1::2], 1, axis=1))
    neighbours = np.full(around.shape, -1)
    neighbours[is_on] = np.searchsorted(pixels, around[is_on])
    return pixels // width, pixels % width, neighbours


def radii(mask: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The distance transform of a mask with a blank frame, at only these pixels."""
    squares = np.empty(len(rows), np.int64)
    if not _nearest_blank(mask, rows, columns, squares):
        whole = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        squares = np.rint(whole[rows, columns].astype(float) ** 2).astype(np.int64)
    return np.sqrt(squares)


def paths_without_spurs(neighbours: np.ndarray, radius: np.ndarray) -> Paths:
    """Prune dead ends that stick out of their parent by at most its radius and a pixel."""
    while True:
        degree = np.einsum("ij->i", neighbours >= 0, dtype=np.int64)
        room = degree.sum() + 1
        pixels, starts, length = np.empty(room, int), np.zeros(room, int), np.zeros(room)
        count = _walk(neighbours.copy(), degree, pixels, starts, length)
        pixels, starts, length = pixels[: starts[count]], starts[: count + 1], length[:count]
        ends = np.column_stack([pixels[starts[:-1]], pixels[starts[1:] - 1]])
        is_tip = degree[ends] == 1
        tip_radius, parent_radius = ((radius[ends] * at).sum(1) for at in (is_tip, ~is_tip))
        length = length.round(6)
        sticks_out = length + tip_radius - parent_radius
        is_spur = (is_tip.sum(axis=1) == 1) & (sticks_out <= parent_radius + 1)
        if not is_spur.any():
            return Paths(pixels, starts, ends, degree[ends], length)
        pruned = pixels[np.repeat(is_spur, np.diff(starts))]
        is_gone = np.zeros(len(radius), bool)
        is_gone[pruned] = degree[pruned] <= 2
        neighbours = np.where(is_gone[neighbours] | is_gone[:, None], -1, neighbours)


def merge_linked(count: int, links: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest one that the (n, 2) links join it to."""
    group = np.arange(count)
    while (group[links[:, 0]] != group[links[:, 1]]).any():
        np.minimum.at(group, group[links], group[links[:, ::-1]])
        while (group[group] != group).any():
            group = group[group]
    return group


@kernel
def _nearest_blank(
    mask: np.ndarray, rows: np.ndarray, columns: np.ndarray, squares: np.ndarray
) -> bool:
    """Search row by row, or give up. The frame is blank, so no search can leave the mask."""
    steps_left = _WORTH_SEARCHING * mask.size
    for i in range(len(rows)):
        row, column, down, best = rows[i], columns[i], 0, mask.size * mask.size
        while down * down < best:
            across = 0
            while down * down + across * across < best:
                left, right = column - across, column + across
                above = mask[row - down, left] & mask[row - down, right]
                if not above & mask[row + down, left] & mask[row + down, right]:
                    best = down * down + across * across
                across += 1
            down += 1
        squares[i], steps_left = best, steps_left - best
        if steps_left < 0:
            return False
    return True


@kernel
def _walk(
    neighbours: np.ndarray,
    degree: np.ndarray,
    pixels: np.ndarray,
    starts: np.ndarray,
    length: np.ndarray,
) -> int:
    """Fill those fields of `Paths`, and count the paths. It uses up `neighbours`."""
    n_pixels = n_paths = 0
    for in_rings in range(2):  # what the forks and tips leave over are closed rings
        for first in range(len(degree)):
            for way in range(8 if in_rings or degree[first] != 2 else 0):
                if neighbours[first, way] < 0:
                    continue
                pixel = pixels[n_pixels] = first
                n_pixels += 1
                while True:
                    ahead = pixels[n_pixels] = neighbours[pixel, way]
                    n_pixels += 1
                    neighbours[pixel, way] = neighbours[ahead, way ^ 4] = -1
                    length[n_paths] += 1.0 if way & 1 else _DIAGONAL
                    if degree[ahead] != 2 or ahead == first:
                        break
                    pixel, way = ahead, 0
                    while neighbours[pixel, way] < 0:
                        way += 1
                n_paths += 1
                starts[n_paths] = n_pixels
    return n_paths
