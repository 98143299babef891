"""Decide where the edges of the vessels are, in the image's own pixels."""

import cv2
import numpy as np

from element.features.jit import plain_kernel
from element.features.perceptrons import Perceptron
from element.features.profiles import as_pairs, edge_features
from element.features.steered import MARGIN
from element.runtime.threads import ParallelMap
from element.segmentation.growth import Centrelines
from element.segmentation.line_profiles import LineProfiles

_THINNEST = 0.4  # half-width in working pixels, and never under half a pixel of the image
_CLEAR, _DEEP = 0.06, 0.96  # beyond this evidence, a working pixel is wholly out or wholly in
_CHUNK = 12_000  # pixels of the image to a task
CERTAIN = 255  # in a map of probabilities


class Edges:
    """The pixels of the image that lie beside some centrelines.

    A band of them is an (n, 3) array. It has the row and the column of each in the copy of the
    image that the profiles read, and its owner, the nearest centreline point.
    """

    def __init__(self, centrelines: Centrelines, profiles: LineProfiles) -> None:
        self._centrelines, self._profiles, lines = centrelines, profiles, centrelines.lines
        self._sides, self._grey = profiles.working_shape, profiles.grey
        # Each row and column of `grey`: its place in the working image, and the reverse.
        self._places = [
            ((np.arange(n) + 0.5) * side / n - 0.5 + MARGIN).astype(np.float32)
            for n, side in zip(self._grey.shape, self._sides, strict=True)
        ]
        self._starts = [
            np.searchsorted(places, np.arange(side + 2 * MARGIN + 1) - 0.5)
            for places, side in zip(self._places, self._sides, strict=True)
        ]

        spread = profiles.spread
        if centrelines.is_vessel.any():  # or noise would be magnified on the faintest lines
            spread = spread + spread[centrelines.is_vessel].mean() / 5
        traits = profiles.evidence, lines.half_widths, profiles.level, 0.5 / (spread + 1e-6)
        self._traits = np.stack(traits, axis=1)

    def band(self) -> np.ndarray:
        """The pixels that may lie on either side of an edge."""
        return self._enlarged(np.s_[:], np.zeros(self._grey.shape, np.uint8))

    def in_image(self, band: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the columns of a band, at the image's own size."""
        zoom = np.divide(self._profiles.shape, self._grey.shape)
        rows, columns = ((band[:, :2] + 0.5) * zoom).astype(int).T
        return rows, columns

    def features(self, band: np.ndarray) -> np.ndarray:
        """What the edge filter sees, with shape (pixels, N_EDGE_FEATURES)."""
        lines = self._centrelines.lines
        network = lines.points, lines.normals, self._traits, self._profiles.scale
        return edge_features(lines.relief, self._grey, band, self._places, *network)

    def probability(self, edge_filter: Perceptron | None, parallel_map: ParallelMap) -> np.ndarray:
        """Of lying within a vessel, as uint8. Without a filter, it is the evidence as it is."""
        found, shape = np.zeros(self._grey.shape, np.uint8), self._profiles.shape

        def fill(first: int) -> None:
            band = self._enlarged(np.s_[first : first + step], found)
            features = self.features(band)
            values = edge_filter.predict(features.T) if edge_filter else features[:, 0].clip(0, 1)
            _write(band, values, found)

        step = 1 + int(_CHUNK / max(self._profiles.scale, 1) ** 2)
        list(parallel_map(fill, range(0, len(self._centrelines.pixels), step)))
        return found if found.shape == shape else cv2.resize(found, shape[::-1])

    def draw_hairlines(self, probability: np.ndarray) -> None:
        """However faint a vessel is, its centreline is drawn unbroken."""
        lines = self._centrelines.lines
        radius = np.float32(max(0.5, _THINNEST * probability.shape[1] / self._sides[1]))
        points = as_pairs(self._profiles.placed(lines.points, probability.shape))
        links = lines.graph.starts, lines.graph.neighbours
        _draw_links(probability, points, self._centrelines.is_vessel, *links, radius)

    def _enlarged(self, chosen: slice, found: np.ndarray) -> np.ndarray:
        """The band within some of the working pixels. Those that are deep inside go to `found`."""
        lines, _, pixels, owners = self._centrelines
        most = len(pixels[chosen]) * int(np.prod(self._grey.shape // self._sides + 1))
        band = np.empty((most, 3), np.uint32)
        count = _enlarge(pixels[chosen], owners[chosen], lines.relief, *self._starts, band, found)
        return band[:count]


@plain_kernel
def _enlarge(
    pixels: np.ndarray,
    owners: np.ndarray,
    evidence: np.ndarray,
    row_starts: np.ndarray,
    column_starts: np.ndarray,
    band: np.ndarray,
    found: np.ndarray,
) -> int:
    """Visit the image's pixels whose centres lie in these working pixels. Counts the band's."""
    count, width = 0, np.uint32(evidence.shape[1])
    for i in range(len(pixels)):
        y, x = np.uint32(pixels[i]) // width, np.uint32(pixels[i]) % width
        is_deep = evidence[y, x] > _DEEP
        is_unsure = (evidence[y, x] > _CLEAR) & ~is_deep
        for row in range(row_starts[y], row_starts[y + 1]):
            column = column_starts[x]
            while column < column_starts[x + 1]:  # too short to gain from being unrolled
                band[count, 0], band[count, 1], band[count, 2] = row, column, owners[i]
                found[np.uint64(row), np.uint64(column)] = CERTAIN * is_deep
                count, column = count + is_unsure, column + 1
    return count


@plain_kernel
def _write(band: np.ndarray, probability: np.ndarray, found: np.ndarray) -> None:
    for i in range(len(band)):
        found[band[i, 0], band[i, 1]] = probability[i] * np.float32(CERTAIN) + np.float32(0.5)


@plain_kernel
def _draw_links(
    probability: np.ndarray,
    points: np.ndarray,
    kept: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    radius: np.float32,
) -> None:
    """Make certain every pixel within `radius` of a straight link between two kept points."""
    zero, (height, width) = np.float32(0), probability.shape
    for point in range(len(points)):
        for link in range(starts[point], starts[point + 1]):
            other = neighbours[link]
            if other < point or not (kept[point] and kept[other]):
                continue
            y, x = points[point, 0], points[point, 1]
            down, along = points[other, 0] - y, points[other, 1] - x
            gain = np.float32(1) / (down * down + along * along + np.float32(1e-9))
            top, bottom = np.ceil(y + min(down, zero) - radius), y + max(down, zero) + radius
            left, right = np.ceil(x + min(along, zero) - radius), x + max(along, zero) + radius
            for row in range(max(int(top), 0), min(int(bottom) + 1, height)):
                for column in range(max(int(left), 0), min(int(right) + 1, width)):
                    if probability[np.uint64(row), np.uint64(column)] == CERTAIN:
                        continue
                    dy, dx = np.float32(row) - y, np.float32(column) - x
                    share = min(max((dy * down + dx * along) * gain, zero), np.float32(1))
                    dy, dx = dy - share * down, dx - share * along
                    if dy * dy + dx * dx <= radius * radius:
                        probability[np.uint64(row), np.uint64(column)] = CERTAIN
