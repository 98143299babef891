"""The lines along which vessels may run: the ridges of a map of evidence, however faint.

Positions are complex: row + column × i.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from .jit import plain_kernel
from .line_graph import LineGraph, neighbour_steps
from .profiles import as_pairs, peaks_and_half_widths
from .steered import halved

_FAINTEST = 0.05  # below this probability, ridges are those of noise
# Sigmas. One keeps hairlines apart. The other, at half size, rounds a wide vessel's flat top.
_FINE, _COARSE = 0.7, 0.8
_LEAST_CURVATURE = 0.012  # relative to the height; flatter ridges are shoulders of a wider one
_PLATEAU = 1.95  # of a height of 2: the top of a very wide vessel is flat, but is its crest
_SURE, _FILLED = 0.5, 0.8  # a dip under the first, within a vessel, is raised to the second
# A dip that falls lower, or is more pixels wide, is more often a loop's inside than a reflex.
_LOWEST_DIP, _WIDEST_DIP = 0.18, 6
_SHORTEST = 4  # pixels that a branch must reach beyond its parent's edge
_SPARE = 1.7  # pixels beyond a vessel's half-width that may still belong to it
_STEPS = np.array([[(0, 1), (1, 0), (0, -1), (-1, 0)], [(1, 1), (1, -1), (-1, 1), (-1, -1)]])


@dataclass(frozen=True, eq=False)
class RidgeLines:
    """A network one pixel wide. It is connected wherever the evidence is."""

    relief: np.ndarray  # the map of evidence, with the dips inside vessels filled
    region: np.ndarray  # where it has any
    region_pixels: np.ndarray  # the same, as flat indices
    graph: LineGraph
    points: np.ndarray  # finer than a pixel
    normals: np.ndarray  # of length 1, towards either side
    evidence: np.ndarray  # at each point
    half_widths: np.ndarray

    @property
    def pixels(self) -> np.ndarray:
        """The flat index of each point."""
        return self.graph.pixels

    def smooth(self, values: np.ndarray, passes: int) -> np.ndarray:
        """As `LineGraph.smooth`."""
        return self.graph.smooth(values, passes)

    def without_spurs(self, kept: np.ndarray) -> np.ndarray:
        """The `kept` points, less the dead ends that hardly stick out of their vessel."""
        return self.graph.pruned(kept, self.half_widths + np.float32(_SHORTEST))

    def pixels_beside(self, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels that may belong to the vessels of the `kept` points, and the nearest one.

        They are in reading order, in which the image is quickest to read.
        """
        free, first = self.region.ravel().copy(), np.flatnonzero(kept)
        pixels, owners = np.empty((2, len(self.region_pixels) + 1), np.int64)
        pixels[: len(first)], owners[: len(first)] = self.pixels[first], first
        free[self.pixels[first]] = False
        reach = np.square(self.half_widths + np.float32(_SPARE))
        given = free, self.region.shape[1], as_pairs(self.points), reach
        owner_map = np.empty(len(free), np.uint32)
        _spread(*given, len(first), pixels, owners, owner_map)
        pixels = self.region_pixels.compress(~free[self.region_pixels])
        return pixels, owner_map[pixels]


def find_ridge_lines(
    evidence: np.ndarray, inside: np.ndarray, parallel_map: Callable[..., Iterable] = map
) -> RidgeLines:
    """From an (H, W) float32 map of probabilities. `inside` must be False along its edge."""
    fine = cv2.GaussianBlur(evidence, (5, 5), _FINE)
    region, width = (fine > _FAINTEST) & inside, inside.shape[1]
    pixels, around = np.flatnonzero(region), neighbour_steps(width)
    evidence, lines = evidence.copy(), region.ravel().copy()
    room = np.zeros(len(lines), np.uint8), np.empty_like(pixels)
    _fill_dips(evidence.ravel(), fine.ravel(), lines, pixels, around, *room)
    coarse = cv2.resize(cv2.GaussianBlur(halved(fine), (5, 5), _COARSE), fine.shape[::-1])
    height = cv2.add(fine, coarse, fine).ravel()

    graph = LineGraph(_peel_to_lines(lines, pixels, height, width, parallel_map), inside.shape)

    _, steps, axes = _find_crests(height, width, graph.pixels)
    points = _as_complex(*graph.smooth(steps + np.divmod(graph.pixels, width), 1))
    angles = np.arctan2(*graph.smooth(axes, 2)[::-1]) / 2
    normals = _as_complex(np.cos(angles), np.sin(angles))

    def measure(part: slice) -> np.ndarray:
        return peaks_and_half_widths(evidence, points[part], normals[part])

    middle = len(points) // 2
    peaks, widths = np.hstack(list(parallel_map(measure, np.s_[:middle, middle:])))
    return RidgeLines(
        evidence, region, pixels, graph, points, normals, peaks, graph.smooth(widths, 4)
    )


def _peel_to_lines(
    mask: np.ndarray,
    pixels: np.ndarray,
    height: np.ndarray,
    width: int,
    parallel_map: Callable[..., Iterable],
) -> np.ndarray:
    """Take the pixels of a flat mask, the lowest first: down to the crests, and then to lines."""

    def peel(some: np.ndarray, is_slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort((height[some] * 30_000).astype(np.uint16), kind="stable")
        lowest_first, is_slope = some[order], is_slope[order]
        _peel(mask, lowest_first.compress(is_slope), width, _CAN_GO[0])
        stays = np.flatnonzero(mask[lowest_first])
        return lowest_first[stays], is_slope[stays]

    def with_slopes(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return some, ~_find_crests(height, width, some)[0]

    # One row parts the halves, so that they can be peeled at once.
    seam = int(pixels[len(pixels) // 2]) // width * width if len(pixels) else 0
    upper, between, lower = np.split(pixels, pixels.searchsorted([seam, seam + width]))
    halves = parallel_map(lambda half: peel(*with_slopes(half)), (upper, lower))
    left = peel(*map(np.concatenate, zip(*halves, with_slopes(between), strict=True)))[0]
    _peel(mask, left.copy(), width, _CAN_GO[1])
    return np.sort(left.compress(mask[left]))


def _as_complex(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.stack([rows, columns], axis=1).view(np.complex64)[:, 0]


def _removable_neighbourhoods() -> np.ndarray:
    """Those, as bits, whose centre can go without cutting a line or opening a hole.

    In the second row, the end of a line stays too.
    """
    on = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(bool)
    side, corner, count = on[::2], on[1::2], on.sum(axis=0)
    is_simple = (~side & (corner | np.roll(side, -1, axis=0))).sum(axis=0) == 1
    return np.array([is_simple, is_simple & (count > 1)]) | (count == 0)


_CAN_GO = _removable_neighbourhoods()


@plain_kernel
def _fill_dips(
    evidence: np.ndarray,
    fine: np.ndarray,
    region: np.ndarray,
    pixels: np.ndarray,
    around: np.ndarray,
    seen: np.ndarray,
    dip: np.ndarray,
) -> None:
    """Raise, in both maps, what sure evidence seals off from the background: a central reflex.

    The gap between two vessels is deeper, and stays open. `seen` starts as 0, and is 1 in the dip
    at hand and 2 in earlier ones, all of which were open or are filled.
    """
    for first in pixels:
        # A sealed dip's first pixel has sure evidence to its left and above it.
        before = min(evidence[np.uint64(first - 1)], evidence[np.uint64(first + around[2])])
        if (before < _SURE) | (evidence[np.uint64(first)] >= _SURE) or seen[first]:
            continue
        dip[0], seen[first], done, count, shore, is_open = first, 1, 0, 1, 0, False
        while done < count and not is_open:
            is_open = evidence[dip[done]] < _LOWEST_DIP
            for side in range(8):
                beside = dip[done] + around[side]
                shore += evidence[beside] >= _SURE
                if evidence[beside] >= _SURE or seen[beside] == 1:
                    continue
                if seen[beside] or not region[beside]:
                    is_open = True
                else:
                    dip[count], seen[beside] = beside, 1
                    count += 1
            done += 1
        # Each pixel of a straight shore touches three sure ones, and a strip has two shores.
        is_open |= 6 * count > _WIDEST_DIP * shore
        for i in range(count):
            seen[dip[i]] = 2
            if not is_open:
                evidence[dip[i]] = _FILLED
                for side in range(8):  # its shoulders too, or each would part two more crests
                    fine[dip[i] + around[side]] = fine[dip[i]] = 1


def _find_crests(height: np.ndarray, width: int, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Whether a crest crosses each pixel; the step to the crest; its normal at twice its angle."""
    found = np.empty(len(pixels), bool), *np.empty((2, 2, len(pixels)), np.float32)
    _fit_parabolas(height, width, pixels, *found)
    return found


@plain_kernel
def _fit_parabolas(
    height: np.ndarray,
    width: int,
    pixels: np.ndarray,
    is_crest: np.ndarray,
    steps: np.ndarray,
    axes: np.ndarray,
) -> None:
    """The crest is the top of the parabola in the direction of most curvature (Steger, 1998)."""
    for i in range(len(pixels)):
        above, here, below = pixels[i] - width, pixels[i], pixels[i] + width
        up, centre, down = (
            height[np.uint64(above)],
            height[np.uint64(here)],
            height[np.uint64(below)],
        )
        left, right = height[np.uint64(here - 1)], height[np.uint64(here + 1)]
        yy, xx = up + down - centre - centre, left + right - centre - centre
        xy = height[np.uint64(below + 1)] + height[np.uint64(above - 1)]
        xy = (xy - height[np.uint64(below - 1)] - height[np.uint64(above + 1)]) * np.float32(0.25)
        half = (xx - yy) * np.float32(0.5)
        spread = np.sqrt(half * half + xy * xy) + np.float32(1e-12)
        curvature = spread - (xx + yy) * np.float32(0.5)
        # The gradient, projected on the normal.
        dy, dx = down - up, right - left
        gain = np.float32(0.25) / (spread * max(curvature, np.float32(1e-12)))
        y, x = (dy * (spread + half) - dx * xy) * gain, (dx * (spread - half) - dy * xy) * gain
        is_ridge = (xx + yy < 0) & (curvature >= np.float32(_LEAST_CURVATURE) * centre)
        reach = max(abs(y), abs(x))
        is_crest[i] = is_ridge & (reach <= np.float32(0.6)) | (centre > np.float32(_PLATEAU))
        is_near = np.float32(is_ridge & (reach < np.float32(0.9)))
        steps[0, i], steps[1, i], axes[0, i], axes[1, i] = y * is_near, x * is_near, half, -xy


@plain_kernel
def _peel(image: np.ndarray, order: np.ndarray, width: int, can_go: np.ndarray) -> None:
    """Take pixels from the flat image in this order, over and over, while any can go."""
    around = 1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1
    before, count = len(order) + 1, len(order)
    while count < before:
        before, count = count, 0
        for i in range(before):
            pixel, bits = order[i], 0
            for bit in range(8):
                bits |= int(image[np.uint64(pixel + around[bit])]) << bit
            stays = not can_go[np.uint64(bits)]
            image[np.uint64(pixel)], order[np.uint64(count)] = stays, pixel
            count += stays


@plain_kernel
def _spread(
    free: np.ndarray,
    width: int,
    points: np.ndarray,
    squared_reach: np.ndarray,
    count: int,
    pixels: np.ndarray,
    owners: np.ndarray,
    owner_map: np.ndarray,
) -> None:
    """Take `free` pixels, outwards from the first `count` of a list of pixels and their owners."""
    start = 0
    while start < count:
        stop = count
        for steps in range(2):  # across sides before corners, so that the nearer point wins
            for i in range(start, stop):
                pixel, owner = pixels[np.uint64(i)], np.uint64(owners[np.uint64(i)])
                owner_map[np.uint64(pixel)] = owner
                row = np.int64(np.uint32(pixel) // np.uint32(width))
                y = np.float32(row) - points[owner, 0]
                x = np.float32(pixel - row * width) - points[owner, 1]
                for step in range(4):
                    down, along = _STEPS[steps, step, 0], _STEPS[steps, step, 1]
                    beside = np.uint64(pixel + down * width + along)
                    dy, dx = y + np.float32(down), x + np.float32(along)
                    is_taken = free[beside] & (dy * dy + dx * dx <= squared_reach[owner])
                    pixels[np.uint64(count)], owners[np.uint64(count)] = beside, owner
                    free[beside] ^= is_taken
                    count += is_taken
        start = stop
