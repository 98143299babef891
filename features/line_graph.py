"""A network of lines one pixel wide, as a list of points and the links between them."""

import numpy as np

from .jit import plain_kernel

_LONGEST_SPUR = 32  # points


def neighbour_steps(width: int) -> np.ndarray:
    """The flat distances to a pixel's eight neighbours, anticlockwise from the right."""
    return np.array([1, 1 - width, -width, -1 - width, -1, width - 1, width, width + 1])


class LineGraph:
    """The points are numbered along the lines, so most are linked to the next and the last.

    `pixels` are distinct flat indices, none on the edge of an image of this `shape`.

    Attributes
    ----------
    pixels : ndarray of int64
        The same, in the order of the points.
    index : ndarray of int32
        A flat map of each pixel's point; negative off the lines.
    starts, neighbours : ndarray of uint32
        Point i's neighbours are `neighbours[starts[i] : starts[i + 1]]`.
    """

    def __init__(self, pixels: np.ndarray, shape: tuple[int, ...]) -> None:
        count, around = len(pixels), neighbour_steps(shape[1])
        self.pixels, self.index = np.empty_like(pixels), np.full(np.prod(shape), -1, np.int32)
        self.index[pixels] = -2
        _number(pixels, around, self.index, np.empty(8 * count + 1, np.int64), self.pixels)
        self.starts, neighbours = np.zeros(count + 1, np.uint32), np.empty(8 * count + 1, np.uint32)
        in_a_row = np.empty(count, bool)
        _link(self.pixels, around, self.index, self.starts, neighbours, in_a_row)
        self.neighbours = neighbours[: self.starts[-1]]
        # The links of the points that are not in a row, as one list: a loop over each is slow.
        degree, breaks = np.diff(self.starts), np.flatnonzero(~in_a_row).astype(np.uint32)
        targets = np.repeat(breaks, degree[breaks])
        sources = self.neighbours[np.repeat(~in_a_row, degree)]
        self._breaks = breaks, targets, sources, 1 / (degree + 1).astype(np.float32)

    def smooth(self, values: np.ndarray, passes: int) -> np.ndarray:
        """Average each point's values with its neighbours'. Six passes make a sigma of 2 points.

        The last axis runs over the points.
        """
        series = np.array(values, np.float32, order="C", ndmin=2)
        before = np.empty(len(self.pixels), np.float32)
        _average(series, *self._breaks, passes, before)
        return series.reshape(values.shape)

    def piece_sums(self, values: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """For each point, the sum of `values` over the connected piece of `kept` that it is in."""
        sums, piece = np.zeros_like(values), np.empty(len(values), np.uint32)
        _piece_sums(values, kept, self.starts, self.neighbours, piece, sums)
        return sums

    def pruned(self, kept: np.ndarray, least: np.ndarray) -> np.ndarray:
        """Without each dead end that has fewer points than the `least` of the fork it leaves."""
        kept, degree = kept.copy(), np.zeros(len(kept), np.int32)
        _prune(kept, self.starts, self.neighbours, least, degree, np.empty(_LONGEST_SPUR, np.int64))
        return kept


@plain_kernel
def _number(
    pixels: np.ndarray, around: np.ndarray, index: np.ndarray, stack: np.ndarray, out: np.ndarray
) -> None:
    """Depth first. The `index` of a pixel that awaits its number is -2."""
    count = 0
    for first in pixels:
        stack[0], depth = first, 1
        while depth:
            depth -= 1
            pixel = stack[depth]
            if index[np.uint64(pixel)] == -2:
                index[np.uint64(pixel)], out[count] = count, pixel
                count += 1
                for side in range(8):
                    stack[np.uint64(depth)] = pixel + around[side]
                    depth += index[np.uint64(pixel + around[side])] == -2


@plain_kernel
def _link(
    pixels: np.ndarray,
    around: np.ndarray,
    index: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    in_a_row: np.ndarray,
) -> None:
    count = 0
    for point in range(len(pixels)):
        first, adjacent = count, 0
        for side in range(8):
            other = index[np.uint64(pixels[point] + around[side])]
            neighbours[np.uint64(count)] = max(other, 0)
            count += other >= 0
            adjacent += (other >= 0) & (abs(other - point) == 1)
        starts[point + 1], in_a_row[point] = count, (count - first == 2) & (adjacent == 2)


@plain_kernel
def _average(
    series: np.ndarray,
    breaks: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    shares: np.ndarray,
    passes: int,
    before: np.ndarray,
) -> None:
    """As if all the points were in one row, which vectorises; then again at the `breaks`."""
    for row in range(len(series)):
        values = series[row]
        for _ in range(passes):
            for i in range(len(values)):
                before[i] = values[i]
            for i in range(len(values) - 2):
                values[i + 1] = (before[i] + before[i + 1] + before[i + 2]) * np.float32(1 / 3)
            for point in breaks:
                values[point] = before[point] * shares[point]
            for link in range(len(targets)):
                values[targets[link]] += before[sources[link]] * shares[targets[link]]


@plain_kernel
def _piece_sums(
    values: np.ndarray,
    kept: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    piece: np.ndarray,
    sums: np.ndarray,
) -> None:
    for first in range(len(values)):
        if not kept[first] or sums[first]:
            continue
        piece[0], sums[first], done, count, total = first, 1, 0, 1, 1e-6
        while done < count:
            point = piece[done]
            total, done = total + values[point], done + 1
            for link in range(starts[point], starts[point + 1]):
                if kept[neighbours[link]] and not sums[neighbours[link]]:
                    piece[count], sums[neighbours[link]] = neighbours[link], 1
                    count += 1
        for i in range(count):
            sums[piece[i]] = total


@plain_kernel
def _prune(
    kept: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    least: np.ndarray,
    degree: np.ndarray,
    spur: np.ndarray,
) -> None:
    for point in range(len(kept)):
        for link in range(starts[point], starts[point + 1]):
            degree[point] += kept[point] and kept[neighbours[link]]
    for tip in range(len(kept)):
        if degree[tip] != 1:
            continue
        point, count = tip, 0
        while count < len(spur) and (degree[point] == 2 or not count):
            spur[count] = point
            for link in range(starts[spur[count]], starts[spur[count] + 1]):
                if degree[neighbours[link]] and neighbours[link] != spur[max(count - 1, 0)]:
                    point = int(neighbours[link])
            count += 1
        if degree[point] > 2 and count < least[point]:
            for i in range(count):
                kept[spur[i]] = False
