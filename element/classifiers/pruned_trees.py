"""scikit-learn's decision tree, with the two ways of pruning that it lacks."""

from typing import Any

import numpy as np
from scipy.special import betaincinv
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

_CONFIDENCE = 0.25  # C4.5's own default


class _PrunedTree(ClassifierMixin, BaseEstimator):
    """Predicts through `Forest.from_sklearn`."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def _grow(self, samples: np.ndarray, answers: np.ndarray) -> DecisionTreeClassifier:
        grown = DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=2, random_state=self.random_state
        ).fit(samples, answers)
        self.tree_, self.n_features_in_ = grown.tree_, grown.n_features_in_
        return grown


class REPTree(_PrunedTree):
    """Grown on two thirds of each class; a split stays only if it helps on the other third."""

    def fit(self, samples: np.ndarray, answers: np.ndarray) -> "REPTree":
        random = np.random.default_rng(self.random_state)
        held = np.zeros(len(answers), bool)
        for kind in (answers, ~answers):
            held[random.permutation(np.flatnonzero(kind))[2::3]] = True
        paths = self._grow(samples[~held], answers[~held]).decision_path(samples).T
        vessel, background = paths @ (held & answers), paths @ (held & ~answers)
        prune(self.tree_, np.where(self.tree_.value[:, 0, 1] > 0.5, background, vessel))
        return self


class C45Tree(_PrunedTree):
    """Pruned by C4.5's pessimistic estimate: an upper confidence limit of each node's errors."""

    def fit(self, samples: np.ndarray, answers: np.ndarray) -> "C45Tree":
        tree = self._grow(samples, answers).tree_
        count = tree.n_node_samples
        wrong = count * tree.value[:, 0].min(axis=1)
        prune(tree, count * betaincinv(wrong + 1, count - wrong, 1 - _CONFIDENCE))
        return self


def prune(tree: Any, errors: np.ndarray) -> None:
    """In place, cut off each subtree that has no fewer `errors` than its root has as a leaf."""
    left, right, best = tree.children_left, tree.children_right, errors.astype(np.float64)
    splits = np.flatnonzero(left >= 0)  # parents come before their children
    is_leaf = left < 0
    for node in splits[::-1]:
        below = best[left[node]] + best[right[node]]
        is_leaf[node], best[node] = best[node] <= below, min(best[node], below)
    for node in splits:
        if is_leaf[node]:
            is_leaf[left[node]] = is_leaf[right[node]] = True
    left[is_leaf] = right[is_leaf] = -1
