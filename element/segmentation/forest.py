"""A fitted scikit-learn random forest as plain arrays, evaluated by compiled code."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from element.features.jit import plain_kernel

MAX_TREES = 1000
_BLOCK = 64  # samples that walk a tree together, so that none waits for its own last step


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees, in one list.

    A sample goes from a node to `child`, or to `child + 1` if its `feature` is over `threshold`.
    A leaf is its own child, with an infinite threshold, and `value` is its share of vessel.
    """

    n_features: int
    roots: np.ndarray
    feature: np.ndarray
    child: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    def __post_init__(self) -> None:
        # Compiled code indexes with these unchecked, and must reach a leaf.
        arrays = (self.roots, self.feature, self.child, self.threshold, self.value)
        if [array.dtype for array in arrays] != [np.uint32] * 3 + [np.float32] * 2:
            raise ValueError("the forest's arrays have the wrong types")
        nodes = np.arange(self.child.size)
        if any(array.shape != nodes.shape for array in arrays[1:]) or self.roots.ndim != 1:
            raise ValueError("the forest's arrays differ in length")
        is_leaf = (self.child == nodes) & (self.threshold == np.inf)
        leads_on = (self.child > nodes) & (self.child < len(nodes) - 1)
        if not (
            0 < len(self.roots) <= MAX_TREES
            and (self.roots < len(nodes)).all()
            and (is_leaf | leads_on).all()
            and (self.feature < self.n_features).all()
            and ((self.value >= 0) & (self.value <= 1)).all()
        ):
            raise ValueError("the forest's nodes do not form trees")

    @classmethod
    def from_sklearn(cls, fitted: Any) -> "Forest":
        """Convert a forest, or a single tree, that was fitted to two classes."""
        roots, trees, first = [], [], 0
        for tree in (estimator.tree_ for estimator in getattr(fitted, "estimators_", [fitted])):
            # Parents come before their children, so listing each one's pair keeps that order.
            splits = np.flatnonzero(tree.children_left >= 0)
            pairs = np.c_[tree.children_left[splits], tree.children_right[splits]]
            order = np.r_[0, pairs.ravel()]
            child = np.zeros(tree.node_count, np.int64)  # pruning leaves some nodes unlisted
            child[order] = np.arange(len(order))
            child[splits] = child[pairs[:, 0]]
            is_split = tree.children_left >= 0
            # Rounded down, so that float32 samples fall on the same side.
            threshold = tree.threshold.astype(np.float32)
            threshold = np.where(
                threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold
            )
            columns = (
                np.where(is_split, tree.feature, 0).astype(np.uint32),
                (child + first).astype(np.uint32),
                np.where(is_split, threshold, np.float32(np.inf)),
                tree.value[:, 0, 1].astype(np.float32),
            )
            trees.append([column[order] for column in columns])
            roots.append(first)
            first += len(order)
        nodes = (np.concatenate(column) for column in zip(*trees, strict=True))
        return cls(fitted.n_features_in_, np.array(roots, np.uint32), *nodes)

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's three numbers side by side, read as integers and as floats."""
        fields = self.feature * np.uint32(_BLOCK), self.child, self.threshold.view(np.uint32)
        table = np.column_stack([*fields, self.child]).ravel()
        return table, table.view(np.float32)

    def predict_proba(self, samples: np.ndarray) -> np.ndarray:
        """The probabilities of background and vessel, for samples of shape (n, n_features)."""
        columns = np.ascontiguousarray(samples.T, np.float32)
        if columns.ndim != 2 or len(columns) != self.n_features:
            raise ValueError(f"expected samples of {self.n_features} features")
        out = np.zeros((2, len(samples)))
        room = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK * len(columns), np.float32)
        vote(columns, self.roots, *self._table, self.value, *room, out)
        return out.T


@plain_kernel
def vote(
    columns: np.ndarray,
    roots: np.ndarray,
    integers: np.ndarray,
    floats: np.ndarray,
    value: np.ndarray,
    nodes: np.ndarray,
    block: np.ndarray,
    out: np.ndarray,
) -> None:
    """Walk every tree without a branch on the data. `out` must start as zeros."""
    one, two = np.uint64(1), np.uint64(2)
    for start in range(0, columns.shape[1], _BLOCK):
        count = min(_BLOCK, columns.shape[1] - start)
        for feature in range(len(columns)):  # together, they stay in the nearest cache
            for i in range(count):
                block[np.uint64(feature * _BLOCK + i)] = columns[feature, np.uint64(start + i)]
        for root in roots:
            for i in range(count):
                nodes[i] = root
            moved = np.uint32(1)
            while moved:
                moved = np.uint32(0)
                for i in range(count):
                    node = nodes[i]
                    at = np.uint64(node) << two
                    goes_right = block[integers[at] + np.uint64(i)] > floats[at + two]
                    nodes[i] = following = np.uint32(integers[at + one] + np.uint32(goes_right))
                    moved = np.uint32(moved | (following ^ node))
            for i in range(count):
                out[1, np.uint64(start + i)] += value[nodes[i]]
    for i in range(columns.shape[1]):
        out[1, i] /= len(roots)
        out[0, i] = 1 - out[1, i]
