"""Features for growth along ridge lines: what the line is like, and how growth came to it."""

import numpy as np

from .jit import plain_kernel
from .profiles import as_pairs, sample_across
from .ridge_lines import RidgeLines

_OF_THE_LINE = (
    "evidence_near",  # the mean evidence over about 4 pixels of the line,
    "evidence_far",  # and over about 12
    "piece",  # the evidence in all of the unbroken piece that the point is in
    "half_width",
    "depth_near",  # how far the image on the line lies below its darker bank, 2 pixels away,
    "depth_far",  # and 5 pixels away
    "sharpness",  # the first as a share of the second: choroid is blurred
    "lighter_bank",  # its grey level, which gives away the rim of an exudate or the optic disc
)
_OF_THE_WAY = (
    "joined",  # 1 if growth came from the trunk, 0 if from a stray seed
    "confidence",  # the classifier's recent answers on the way here; -1 at a seed
    "doubt",  # how far growth has come on weak evidence
    "heading",  # the cosine of twice the angle between the line and the way here
    "widening",  # the half-width over that of the vessel behind: branches are thinner
)
NAMES = (
    *(f"line_{name}" for name in _OF_THE_LINE),
    *(f"connectivity_{name}" for name in _OF_THE_WAY),
)

_BANKS = np.array([-5, -2, 0, 2, 5], np.float32)
_UNBROKEN = 0.35  # the least evidence within a piece
_TRUNK = 150  # the evidence in a piece, about its length in pixels, from which it is no stray
_MEMORY = 0.8  # of the vessel behind, from one pixel to the next
_SURE, _FORGIVING = 0.7, 0.96  # doubt mounts under this probability, and fades by this factor


class LineTraits:
    """What each point of some ridge lines is like, whatever growth makes of it."""

    def __init__(self, lines: RidgeLines, image: np.ndarray) -> None:
        grey = sample_across(image, lines.points, lines.normals, _BANKS)
        banks = np.minimum(grey[:2], grey[:2:-1]) - grey[2]
        far, near, lighter = lines.smooth(np.vstack([banks, np.maximum(grey[0], grey[4])]), 6)
        evidence = lines.smooth(lines.evidence, 4)
        piece = np.minimum(lines.graph.piece_sums(lines.evidence, evidence > _UNBROKEN), _TRUNK)
        sharpness = near / (np.maximum(far, 0) + np.float32(2))
        columns = evidence, lines.smooth(evidence, 20), piece, lines.half_widths, near, far
        self.lines, self.is_trunk = lines, piece == _TRUNK
        self.values = np.stack([*columns, sharpness, lighter], axis=1)
        self.axes = as_pairs(lines.normals**2)


class Trail:
    """Each point inherits its state from the surest neighbour that has been judged."""

    n_features = len(NAMES)

    def __init__(self, traits: LineTraits) -> None:
        self._graph, self._static, self._axes = traits.lines.graph, traits.values, traits.axes
        # After each point: joined, confidence, doubt, half-width, and the two parts of its axis.
        self._states = np.full((len(traits.values), 6), -1, np.float32)
        self._parents = np.full(len(traits.values), -1, np.int32)
        self._judged: list[np.ndarray] = []

    def read(self, pixels: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, of shape (len(NAMES), pixels)."""
        graph, points = self._graph, (self._static, self._axes, self._states, self._parents)
        _read(graph.index, pixels, graph.starts, graph.neighbours, *points, out)

    def update(self, pixels: np.ndarray, probability: np.ndarray) -> None:
        """Take in the answers for a wave."""
        self._judged.append(pixels)
        points = self._static, self._axes, self._states, self._parents
        _update(self._graph.index, pixels, probability, *points)

    def close_gaps(self, presence: np.ndarray, threshold: float) -> None:
        """In place: where growth found a vessel beyond a gap, the gap is vessel too."""
        if self._judged:
            order = self._graph.index[np.concatenate(self._judged)]
            cut = np.float32(threshold)
            _close_gaps(order, self._parents, presence, cut, presence > cut)


@plain_kernel
def _read(
    index: np.ndarray,
    pixels: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    static: np.ndarray,
    axes: np.ndarray,
    states: np.ndarray,
    parents: np.ndarray,
    out: np.ndarray,
) -> None:
    first = static.shape[1]
    for i in range(len(pixels)):
        point, parent, confidence = index[pixels[i]], -1, np.float32(-1)
        for column in range(first):
            out[column, i] = static[point, column]
        for link in range(starts[point], starts[point + 1]):
            if states[neighbours[link], 1] > confidence:
                parent, confidence = int(neighbours[link]), states[neighbours[link], 1]
        parents[point], out[first + 1, i] = parent, confidence
        if parent < 0:
            out[first, i], out[first + 2, i] = static[point, 2] == _TRUNK, 0
            out[first + 3, i] = out[first + 4, i] = 1
        else:
            behind = states[parent]
            out[first, i], out[first + 2, i] = behind[0], behind[2]
            out[first + 3, i] = axes[point, 0] * behind[4] + axes[point, 1] * behind[5]
            out[first + 4, i] = static[point, 3] / behind[3]


@plain_kernel
def _update(
    index: np.ndarray,
    pixels: np.ndarray,
    probability: np.ndarray,
    static: np.ndarray,
    axes: np.ndarray,
    states: np.ndarray,
    parents: np.ndarray,
) -> None:
    for i in range(len(pixels)):
        point = index[pixels[i]]
        state = states[point]
        state[0], state[1] = static[point, 2] == _TRUNK, probability[i]
        state[2], state[3] = max(_SURE - probability[i], 0), static[point, 3]
        state[4], state[5] = axes[point, 0], axes[point, 1]
        if parents[point] >= 0:
            behind = states[parents[point]]
            state[0] = behind[0]
            state[2] += _FORGIVING * behind[2]
            for column in (1, 3, 4, 5):
                state[column] += _MEMORY * (behind[column] - state[column])


@plain_kernel
def _close_gaps(
    order: np.ndarray,
    parents: np.ndarray,
    presence: np.ndarray,
    threshold: np.float32,
    has_vessel_behind: np.ndarray,
) -> None:
    for point in order:
        if parents[point] >= 0 and has_vessel_behind[parents[point]]:
            has_vessel_behind[point] = True
    for point in order[::-1]:
        parent = parents[point]
        if parent >= 0 and has_vessel_behind[parent] and presence[parent] <= threshold:
            presence[parent] = max(presence[parent], presence[point])
