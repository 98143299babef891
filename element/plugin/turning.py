"""Turn the vessel under a click from artery to vein, or back."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from element.analysis import Analysis
from element.anatomy.disc import Disc
from element.anatomy.eye import Eye
from element.anatomy.junctions import find_ends, find_meetings
from element.anatomy.painting import paint_kinds, read_kinds
from element.inputs.artery_vein import ARTERY, CROSSING, UNDECIDED, VEIN

_REACH = 1.5  # of a click from a centreline, in main vessel widths
_WIDEST_FORK = 1.7  # radians off the parent's course: beyond it, mostly another vessel ends there


class VesselGraph:
    """The vessels of one analysis, which may be given other kinds and another disc."""

    def __init__(self, image: np.ndarray, analysis: Analysis) -> None:
        found = analysis.segmentation
        is_bright = found.polarity == "bright"
        self._eye = Eye(image, analysis.mask, found.fov, found.vessel_width, is_bright)
        self._ends = find_ends(self._eye.network)
        self._meetings = find_meetings(self._ends, found.vessel_width)
        # The latest turn: the map before it, the map after it, and the segments in it.
        self._latest: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def fits(self, analysis: Analysis) -> bool:
        """Whether another analysis has these same vessels."""
        is_as_wide = analysis.segmentation.vessel_width == self._eye.vessel_width
        return is_as_wide and np.array_equal(analysis.mask, self._eye.mask)

    def turned(self, analysis: Analysis, point: complex, whole: bool) -> np.ndarray | None:
        """The classes after a click at row + column × i; None if it missed the vessels.

        Unless `whole`, only the segment between two junctions turns.
        """
        network, classes = self._eye.network, analysis.artery_vein
        distance = abs(network.points - point).min(axis=1)
        # At a junction, a vessel's own pixels can lie far from every stretch.
        row, column = round(point.real), round(point.imag)
        is_hit = min(row, column) >= 0 and classes[row : row + 1, column : column + 1].any()
        if not (len(distance) and (is_hit or distance.min() <= _REACH * network.vessel_width)):
            return None
        nearest = distance.argmin()
        segment, kinds = network.segment[nearest], read_kinds(network, classes)
        if whole and self._latest:
            # Once turned, a vessel joins others of its new kind: a second click must spare those.
            (before, after, segments), self._latest = self._latest, None
            if segment in segments and np.array_equal(after, classes):
                if not (before[after != before] == UNDECIDED).any():
                    return before
                return self._paint(classes, segments, kinds[nearest])
        segments = np.array([segment])
        if whole:
            is_alike = network.per_segment(np.where(kinds == kinds[nearest], 1, -1)) >= 0
            is_alike[segment] = True
            segments = self._vessel_through(segment, is_alike, analysis.disc)
        after = self._paint(classes, segments, kinds[nearest])
        self._latest = classes, after, segments
        return after

    def _vessel_through(self, segment: int, is_alike: np.ndarray, disc: Disc | None) -> np.ndarray:
        """The segments that run on from this one, both ways, and the branches that leave them."""
        meetings, ends = self._meetings, self._ends
        source, target = (
            np.r_[meetings.first, meetings.second],
            np.r_[meetings.second, meetings.first],
        )
        is_through, is_joined = np.tile(meetings.is_through, 2), np.tile(meetings.is_joined, 2)
        # An end that runs on into a third is of a vessel that crosses, or of the parent.
        is_branch = is_joined & (ends.degree[source] == 3) & ~np.isin(target, source[is_through])
        turn = abs(np.angle(-ends.direction[source] * ends.direction[target].conj()))
        is_branch &= turn < _WIDEST_FORK
        is_open = is_alike[source // 2] & is_alike[target // 2]
        if disc:
            away = abs(ends.position - disc.centre)
            is_branch &= away[source] > away[source ^ 1]  # vessels fork on their way outwards
            is_open &= away[source] > disc.diameter / 2  # all the trunks meet on the disc
        is_link = (is_through | is_branch) & is_open
        links = source[is_link] // 2, target[is_link] // 2
        graph = csr_array((np.ones(is_link.sum()), links), shape=(len(is_alike),) * 2)
        return breadth_first_order(graph, segment, return_predecessors=False)

    def _paint(self, classes: np.ndarray, segments: np.ndarray, old: int) -> np.ndarray:
        new = VEIN if old == ARTERY else ARTERY
        is_chosen = np.isin(self._eye.network.segment, segments)
        # Painted as an artery among veins, the vessel shows its pixels and its crossings.
        owners = paint_kinds(self._eye, np.where(is_chosen, ARTERY, VEIN).astype(np.uint8)).ravel()
        turned = classes.flatten()
        own, shared = np.flatnonzero(owners == ARTERY), np.flatnonzero(owners == CROSSING)
        turned[own] = new
        turned[shared] = np.where(np.isin(turned[shared], (CROSSING, new)), new, CROSSING)
        return turned.reshape(classes.shape)
