"""Turn runs of skeleton pixels into smooth centrelines, and measure the vessels along them.

Counting pixel steps overstates a length by up to 8%, and the distance transform a width by up to
a pixel, so both are measured below pixel precision. Positions are complex: row + column × i.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from element.features.jit import kernel
from element.morphology.polylines import Polylines

_MIN_SIGMA = 3.0  # px; the least smoothing that hides the pixel grid
_RAY_STEP = 0.25  # px
_STIFFNESS = 0.1  # keeps the parabola through a few pixels nearly straight
# A corner's least turning over a vessel width each way, and over three. The first is a bend whose
# radius is under one and a half widths; the second rules out a kink in the skeleton.
_CORNER_DEGREES = 50, 65


class Trace(NamedTuple):
    """One vessel segment, in pixels."""

    points: np.ndarray
    widths: np.ndarray
    length: float
    curvature: float


@dataclass(frozen=True, eq=False)
class Traces:
    """All segments of a mask. Iterating gives a `Trace` for each."""

    lines: Polylines
    sections: Polylines  # the unsmoothed midpoints, away from junctions and tips
    widths: np.ndarray  # at each of those
    sigma: np.ndarray  # of each line's smoothing

    def __iter__(self) -> Iterator[Trace]:
        widths = np.split(self.widths, self.sections.starts[1:])[:-1]
        curvatures = _curvatures(self.sections.evenly_spaced(1), 1.5 * self.sigma)
        return map(Trace, self.lines, widths, self.lines.lengths.tolist(), curvatures.tolist())


def trace(
    mask: np.ndarray, paths: Polylines, radius: np.ndarray, ends: np.ndarray, is_free: np.ndarray
) -> Traces:
    """Follow `paths` of two or more vessel pixels, each `radius` from the background.

    Each centreline stops at its two `ends`, except that one which `is_free` runs on to the tip.
    `mask` has a blank frame one pixel wide, which the positions do not count.
    """
    unreliable = _unreliable(paths, radius, is_free)
    shrink = np.minimum(1, np.maximum(paths.counts - 3, 0) / unreliable.sum(axis=1))
    head, tail = (unreliable.T * shrink).astype(int)
    cores, chosen = paths.pieces(paths.starts[:-1] + head, paths.counts - head - tail)
    sigma = np.maximum(_MIN_SIGMA, cores.mean(radius[chosen]))

    across = 1j * _fit(cores, 1.5 * sigma)[1]
    limit = radius[chosen] + 1.5  # farther than this, the ray is running down another vessel
    left, right = (_reach(mask, cores.points, way, limit) for way in (across, -across))
    sections = Polylines(cores.points + across * (left - right) / 2, cores.counts)

    middles = sections.evenly_spaced(1)  # so that smoothing is the same in every direction
    smooth = _fit(middles, sigma)[0]
    last = smooth[middles.ends]
    outward = _fit(middles, 2 * sigma, only_ends=True)[1].reshape(-1, 2) * (-1, 1)  # steadier
    beyond = ((ends - last) * outward.conj()).real
    limit = (beyond + 2 * radius[paths.ends] + sigma[:, None]) * is_free
    reach = _reach(mask, last.ravel(), outward.ravel(), limit.ravel()).reshape(-1, 2)
    tips = np.where(is_free, last + outward * np.maximum(reach, beyond + 0.5), ends)
    points = np.insert(smooth, np.ravel(middles.ends + np.array([0, 1])), tips.ravel())
    return Traces(Polylines(points, middles.counts + 2), sections, left + right, sigma)


def find_corners(paths: Polylines, radius: np.ndarray, at_rim: np.ndarray) -> np.ndarray:
    """The indices, in order, of the points at which a path turns more sharply than one vessel can.

    Two vessels that meet in a V, at the disc or the rim, would otherwise be one hairpin. Any turn
    will do where a path comes to the rim and goes back, since what joins its parts is out of view.
    """
    line, arc = paths.line, paths.arc.round(4)
    middle = paths.starts[:-1] + np.array([paths.counts - 1, paths.counts]) // 2
    median = radius[np.argsort(line + radius / (radius.max(initial=0) + 1))[middle]].mean(axis=0)
    reach = np.maximum(5.0, 2.5 * median)[line]
    found = np.flatnonzero((arc >= reach) & (arc <= paths.lengths.round(4)[line] - reach))
    sharpness, clear = np.zeros(len(line)), np.cumsum(~at_rim)
    first, last = paths.ends[line].T
    clear_before, clear_after = clear - clear[first] + ~at_rim[first], clear[last] - clear
    # Only where a contact begins or ends, or a vessel along the rim would be cut into stubs.
    here, window = np.arange(len(line)), (2 * reach).astype(int)
    behind, ahead = np.maximum(here - window, first), np.minimum(here + window, last)
    grazes = at_rim & (np.maximum(clear - clear[behind], clear[ahead] - clear) > reach)
    grazes &= np.minimum(clear_before, clear_after) > reach
    for span, least in zip((1, 2.5), _CORNER_DEGREES, strict=True):
        before, after = (
            paths.at(line[found], arc[found] + way * reach[found]) - paths.points[found]
            for way in (-span, span)
        )
        degrees = abs(np.angle(-after * before.conj(), deg=True))
        sharpness[found] += degrees
        found = found[(degrees > least) | grazes[found]]
    corners, is_taken = [], np.zeros(len(line), bool)
    for point in found[np.argsort(-sharpness[found].round(2), kind="stable")].tolist():
        if not is_taken[point]:
            corners.append(point)
            path = slice(paths.starts[line[point]], paths.starts[line[point] + 1])
            is_taken[path] |= abs(arc[path] - arc[point]) < 2 * reach[point]
    return np.sort(np.array(corners, int))


def _unreliable(paths: Polylines, radius: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """How many pixels at each end lie in a junction, or hook into a corner of the vessel's tip."""
    end = paths.ends[paths.line]
    inwards = abs(np.arange(len(radius))[:, None] - end)
    is_hook = radius[:, None] - radius[end] > inwards / 2
    is_hook &= inwards < (paths.counts // 2)[paths.line, None]
    hook = np.maximum.reduceat(inwards * is_hook, paths.starts[:-1])
    at_tip = hook + (radius[paths.ends + hook * (1, -1)] / 2).astype(int) + 2
    return np.where(is_free, at_tip, radius[paths.ends].astype(int) + 1)


def _curvatures(lines: Polylines, sigma: np.ndarray) -> np.ndarray:
    """The mean absolute turning per pixel; NaN if the line is too short to show any."""
    smooth, tangents = _fit(lines, sigma)
    margin = sigma.astype(int)  # nearer to an end, the direction is a guess
    first, last = (lines.ends + np.outer(margin, (1, -1)))[lines.line].T
    counts = (np.arange(len(smooth)) > first) & (np.arange(len(smooth)) <= last)
    turning = lines.mean(counts * abs(np.angle(tangents * np.roll(tangents, 1).conj())))
    distance = lines.mean(counts * abs(smooth - np.roll(smooth, 1)))
    return turning / np.where((lines.counts < 3 * sigma) | (distance == 0), np.nan, distance)


def _fit(
    lines: Polylines, sigma: np.ndarray, *, only_ends: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The position and unit tangent of a Gaussian-weighted parabola around each point.

    Unlike a moving mean, it neither cuts corners nor shortens the line at its ends.
    """
    chosen = lines.ends.ravel() if only_ends else np.arange(len(lines.points))
    fitted, weights = (
        np.empty((len(chosen), 2), complex),
        np.empty(int(4 * sigma.max(initial=0)) + 1),
    )
    points = lines.points.view(float)
    _parabolas(points, lines.starts, lines.line, sigma, chosen, weights, fitted.view(float))
    slope = np.where(fitted[:, 1] == 0, 1, fitted[:, 1])
    return fitted[:, 0].copy(), slope / abs(slope)


@kernel
def _parabolas(
    points: np.ndarray,
    starts: np.ndarray,
    line: np.ndarray,
    sigmas: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """`points` has rows and columns by turns. `fitted` gets a position and then a direction."""
    sigma, span = 0.0, 0
    for n in range(len(chosen)):
        i = chosen[n]
        if sigmas[line[i]] != sigma:
            sigma = sigmas[line[i]]
            span = int(4 * sigma)
            for step in range(span + 1):
                weights[step] = math.exp(-0.5 * (step / sigma) * (step / sigma))
        s0 = s1 = s2 = s3 = y0 = y1 = y2 = x0 = x1 = x2 = 0.0
        s4, unit, row, column = _STIFFNESS, 1 / sigma, points[2 * i], points[2 * i + 1]
        for j in range(max(i - span, starts[line[i]]), min(i + span + 1, starts[line[i] + 1])):
            t, y, x = (j - i) * unit, points[2 * j] - row, points[2 * j + 1] - column
            w0 = weights[abs(j - i)]
            w1, w2 = w0 * t, w0 * t * t
            s0, s1, s2, s3, s4 = s0 + w0, s1 + w1, s2 + w2, s3 + w2 * t, s4 + w2 * t * t
            y0, y1, y2 = y0 + w0 * y, y1 + w1 * y, y2 + w2 * y
            x0, x1, x2 = x0 + w0 * x, x1 + w1 * x, x2 + w2 * x
        # The normal equations, with the quadratic term eliminated.
        even, odd = s2 / s4, s3 / s4
        a, b, c = s0 - s2 * even, s1 - s2 * odd, s2 - s3 * odd
        y0, y1, x0, x1 = y0 - y2 * even, y1 - y2 * odd, x0 - x2 * even, x1 - x2 * odd
        fitted[n, 0] = row + (c * y0 - b * y1) / (a * c - b * b)
        fitted[n, 1] = column + (c * x0 - b * x1) / (a * c - b * b)
        fitted[n, 2], fitted[n, 3] = a * y1 - b * y0, a * x1 - b * x0


def _reach(mask: np.ndarray, start: np.ndarray, way: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """The distances to where the interpolated mask falls to one half, up to `limit`."""
    distances = np.empty(len(start))
    _cast_rays(mask.view(np.uint8), (start + 1 + 1j).view(float), way.view(float), limit, distances)
    return distances


@kernel
def _cast_rays(
    mask: np.ndarray, start: np.ndarray, way: np.ndarray, limit: np.ndarray, distances: np.ndarray
) -> None:
    """`start` and `way` have rows and columns by turns."""
    for i in range(len(limit)):
        distance = inside = 0.0
        while True:
            row, column = (
                start[2 * i] + way[2 * i] * distance,
                start[2 * i + 1] + way[2 * i + 1] * distance,
            )
            top, left, value = int(row), int(column), 0.0
            if row > 0 and column > 0 and top + 1 < mask.shape[0] and left + 1 < mask.shape[1]:
                down, right = row - top, column - left
                upper = mask[top, left] * (1 - right) + mask[top, left + 1] * right
                lower = mask[top + 1, left] * (1 - right) + mask[top + 1, left + 1] * right
                value = upper + down * (lower - upper)
            if value < 0.5 or distance >= limit[i]:
                break
            distance, inside = distance + _RAY_STEP, value
        if value < 0.5 and distance > 0:
            distance -= _RAY_STEP * (0.5 - value) / (inside - value)
        distances[i] = distance
