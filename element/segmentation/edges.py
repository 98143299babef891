"""Decide where the edges of the vessels are, in the image's own pixels."""

from typing import NamedTuple

import cv2
import numpy as np

from element.features.jit import plain_kernel
from element.features.perceptrons import Perceptron
from element.features.profiles import as_pairs, edge_features, sample_across
from element.features.steered import MARGIN
from element.runtime.threads import ParallelMap
from element.segmentation.growth import Centrelines
from element.segmentation.line_profiles import LineProfiles

_THINNEST = 0.4  # half-width in working pixels, and never under half a pixel of the image
_CLEAR, _DEEP = 0.06, 0.96  # beyond this evidence, a working pixel is wholly out or wholly in
_CHUNK = 8192  # pixels of the image to a task
CERTAIN = 255  # in a map of probabilities


class Band(NamedTuple):
    """Pixels of the image that lie beside a centreline."""

    rows: np.ndarray
    columns: np.ndarray
    at: np.ndarray  # their places in the working image
    owners: np.ndarray  # the nearest centreline points


class Edges:
    """The pixels of the image that lie beside some centrelines."""

    def __init__(self, centrelines: Centrelines, profiles: LineProfiles) -> None:
        self._centrelines, lines = centrelines, centrelines.lines
        self._shape, self._sides, self._placed = (
            profiles.shape,
            profiles.working_shape,
            profiles.placed,
        )
        self._grey, self._grey_scale = profiles.grey, profiles.scale

        evidence = lines.relief.ravel()[centrelines.pixels]
        self._deep = np.flatnonzero(evidence > _DEEP)
        self._unsure = np.flatnonzero((evidence > _CLEAR) & (evidence <= _DEEP))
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

    def band(self) -> Band:
        """The pixels that may lie on either side of an edge."""
        band = self._enlarged(self._unsure)
        rows, columns = np.rint(as_pairs(self._placed(band.at, self._shape))).astype(int).T
        return band._replace(rows=rows, columns=columns)

    def features(self, band: Band) -> np.ndarray:
        """What the edge filter sees, with shape (N_EDGE_FEATURES, pixels)."""
        lines, in_grey = self._centrelines.lines, self._placed(band.at, self._grey.shape)
        network = band.owners, lines.points, lines.normals, self._traits
        return edge_features(lines.relief, self._grey, band.at, in_grey, *network, self._grey_scale)

    def probability(self, edge_filter: Perceptron | None, parallel_map: ParallelMap) -> np.ndarray:
        """Of lying within a vessel, as uint8. Without a filter, it is the evidence as it is."""
        found, relief = np.zeros(self._grey.shape, np.uint8), self._centrelines.lines.relief

        def fill(chosen: np.ndarray) -> None:
            band = self._enlarged(chosen)
            if chosen is self._deep:
                values = np.ones(1)
            elif edge_filter:
                values = edge_filter.predict(self.features(band))
            else:
                values = sample_across(relief, band.at, band.at, np.zeros(1, np.float32))[0].clip(
                    0, 1
                )
            found.ravel()[band.rows * self._grey.shape[1] + band.columns] = values * CERTAIN + 0.5

        pairs = 1 + int(len(self._unsure) * self._grey_scale**2) // (2 * _CHUNK)
        list(parallel_map(fill, [*np.array_split(self._unsure, 2 * pairs), self._deep]))
        return found if found.shape == self._shape else cv2.resize(found, self._shape[::-1])

    def draw_hairlines(self, probability: np.ndarray) -> None:
        """However faint a vessel is, its centreline is drawn unbroken."""
        lines = self._centrelines.lines
        radius = np.float32(max(0.5, _THINNEST * self._shape[1] / self._sides[1]))
        points = as_pairs(self._placed(lines.points, self._shape))
        links = lines.graph.starts, lines.graph.neighbours
        _draw_links(probability, points, self._centrelines.is_vessel, *links, radius)

    def _enlarged(self, chosen: np.ndarray) -> Band:
        """With the rows and columns of the copy that is read."""
        found = self._centrelines
        most = len(chosen) * int(np.prod(self._grey.shape // self._sides + 1))
        band = Band(*(np.empty(most, kind) for kind in (int, int, np.complex64, np.uint32)))
        place = found.lines.relief.shape[1], *self._starts, *self._places
        out = band.rows, band.columns, as_pairs(band.at), band.owners
        count = _enlarge(found.pixels[chosen], found.owners[chosen], *place, *out)
        return Band(*(part[:count] for part in band))


@plain_kernel
def _enlarge(
    pixels: np.ndarray,
    owners: np.ndarray,
    width: int,
    row_starts: np.ndarray,
    column_starts: np.ndarray,
    row_places: np.ndarray,
    column_places: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    at: np.ndarray,
    owned_by: np.ndarray,
) -> int:
    """List the image's pixels whose centres lie in these working pixels. Returns how many."""
    count = 0
    for i in range(len(pixels)):
        y = np.int64(np.uint32(pixels[i]) // np.uint32(width))
        x = pixels[i] - y * width
        for row in range(row_starts[y], row_starts[y + 1]):
            column = column_starts[x]
            while column < column_starts[x + 1]:  # too short to gain from being unrolled
                rows[count], columns[count], owned_by[count] = row, column, owners[i]
                at[count, 0], at[count, 1] = row_places[row], column_places[column]
                count, column = count + 1, column + 1
    return count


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
