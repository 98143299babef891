"""Split a mask into vessel segments that meet at junctions."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from element.morphology.polylines import Polylines
from element.morphology.skeleton import link_pixels, merge_linked, paths_without_spurs, radii
from element.morphology.thinning import mean_width, thin
from element.morphology.tracing import Traces, find_corners, trace

_AROUND = np.exp(2j * np.pi * np.arange(8) / 8)


class Centrelines(NamedTuple):
    """A vessel network. Positions are complex, row + column × i, in pixels."""

    traces: Traces
    junctions: np.ndarray
    end_points: np.ndarray
    nodes: np.ndarray  # (n, 2): a number for each end of each trace, shared where they meet


def find_centrelines(
    mask: np.ndarray, is_in_view: Callable[[np.ndarray], np.ndarray] | None = None
) -> Centrelines:
    """Trace the vessels of an (H, W) bool array. Beyond its frame is background.

    `is_in_view` tells which positions lie within the field of view, if that is known.
    """
    mask = np.ascontiguousarray(np.pad(mask, 1))
    _fill_pinholes(mask)
    rows, columns, neighbours = link_pixels(_thin_any_way_up(mask))
    position, radius = (rows - 1) + (columns - 1) * 1j, radii(mask, rows, columns)
    paths = paths_without_spurs(neighbours, radius)

    # Thinning splits a crossing into two forks; forks whose discs overlap are one junction.
    reach = np.maximum(radius[paths.ends].sum(axis=1), 4)
    is_link = (paths.degree > 1).all(axis=1) & (paths.length <= reach)
    node = np.unique(merge_linked(len(rows), paths.ends[is_link]), return_inverse=True)[1]
    size = np.bincount(node)
    centre = (np.bincount(node, position.real) + np.bincount(node, position.imag) * 1j) / size
    nodes, counts = node[paths.ends[~is_link]], np.diff(paths.starts)
    arms = np.bincount(nodes.ravel(), minlength=len(size))
    pixels = paths.pixels[np.repeat(~is_link, counts)]
    whole, radius = Polylines(position[pixels], counts[~is_link]), radius[pixels]

    # A corner is a node of two arms: it ends one segment and starts another.
    at_rim: np.ndarray = np.zeros(len(radius), bool)
    if is_in_view:
        at_rim |= ~is_in_view(whole.points + np.outer(_AROUND, radius + 1.25)).all(axis=0)
    corners = find_corners(whole, radius, at_rim)
    cuts = np.append(whole.ends, corners.repeat(2))
    order = np.argsort(cuts).reshape(-1, 2)
    nodes = np.append(nodes, len(size) + np.arange(len(corners)).repeat(2))[order]
    centre, arms = np.append(centre, whole.points[corners]), np.append(arms, [2] * len(corners))
    first, last = cuts[order].T
    segments, chosen = whole.pieces(first, last - first + 1)

    is_free = arms[nodes] == 1
    traces = trace(mask, segments, radius[chosen], centre[nodes], is_free)
    end_points = traces.lines.points[traces.lines.ends[is_free]]
    return Centrelines(traces, centre[arms > 2], end_points, nodes)


def _fill_pinholes(mask: np.ndarray) -> None:
    """Fill holes smaller than a disc of the mean vessel width: each would add a false loop."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    is_small = stats[:, cv2.CC_STAT_AREA] < np.pi / 4 * mean_width(mask) ** 2
    is_small[[0, labels[0, 0]]] = False  # the vessels; the outside
    for hole in np.flatnonzero(is_small):
        left, top, width, height, _ = stats[hole]
        box = np.s_[top : top + height, left : left + width]
        mask[box] |= labels[box] == hole


def _thin_any_way_up(mask: np.ndarray) -> np.ndarray:
    """Thinning favours two sides. Turned by its own centroid, a mirrored mask thins alike."""
    moments = cv2.moments(mask.view(np.uint8))
    centroid = np.array([moments["m01"], moments["m10"]]) / max(moments["m00"], 1)
    offset = centroid - (np.array(mask.shape) - 1) / 2
    mirror = tuple(slice(None, None, -1 if along < 0 else 1) for along in offset)
    axes = np.argsort(abs(offset))
    return np.ascontiguousarray(thin(mask[mirror].transpose(axes)).transpose(axes)[mirror])
