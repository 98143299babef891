"""Chebyshev region growing in waves (ELEMENT, equation 5)."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from element.features.jit import plain_kernel
from element.runtime.threads import ParallelMap

_DOUBTFUL = 0.1  # a rejected pixel above this probability may be a faint gap in a vessel
_CLOSED = 255
_CHUNK = 4096  # pixels of a wave to a task

Recorder = Callable[[np.ndarray, np.ndarray], None]  # gets flat indices, and the samples seen


class Classifier(Protocol):
    """Any fitted classifier of background and vessel, in that order."""

    @property
    def n_features(self) -> int: ...

    def predict_proba(self, samples: np.ndarray) -> np.ndarray: ...


class LiveFeatures(Protocol):
    """Features that depend on what growth has found so far."""

    n_features: int

    def read(self, pixels: np.ndarray, out: np.ndarray) -> None: ...

    def update(self, pixels: np.ndarray, probability: np.ndarray) -> None: ...


class Waves:
    """Classify the whole frontier, add its vessels to the mask, and repeat.

    Each pixel is classified with the connectivity left by the earlier waves, so the
    result depends neither on the order of the pixels nor on the number of threads.

    Parameters
    ----------
    features : (F, H, W) ndarray of float32 or float16
        The classifier sees these, followed by the `live` ones.
    inside : (H, W) ndarray of bool
        Where growth may go. The outermost rows and columns are always left out.
    gap_length : int
        How many doubtful pixels in a row may carry the frontier on, without becoming vessel.
    """

    def __init__(
        self,
        features: np.ndarray,
        inside: np.ndarray,
        classifier: Classifier,
        live: LiveFeatures,
        threshold: float,
        gap_length: int,
        record: Recorder | None,
        parallel_map: ParallelMap,
    ) -> None:
        self._maps, self._width = features.reshape(len(features), inside.size), inside.shape[1]
        self._classifier, self._live, self._record = classifier, live, record
        self._threshold, self._gap_length = np.float32(threshold), gap_length
        self._parallel_map = parallel_map
        # 0 for a pixel not yet reached, then 1 + the length of the gap that led to it.
        state = np.full(inside.shape, _CLOSED, np.uint8)
        np.multiply(~inside[1:-1, 1:-1], np.uint8(_CLOSED), out=state[1:-1, 1:-1])
        self._state = state.ravel()

    def grow(self, seeds: np.ndarray, trust_seeds: bool, probability: np.ndarray) -> np.ndarray:
        """Fill in the flat map `probability`, from those distinct flat indices that growth has
        not yet come to, which are returned. Untrusted seeds are the first frontier."""
        frontier = seeds = seeds[self._state[seeds] == 0].astype(np.int64)
        self._state[frontier] = 1
        rule = self._threshold, self._gap_length, self._width, self._state
        while len(frontier):
            is_trusted = trust_seeds and frontier is seeds
            wave = np.ones(len(frontier), np.float32) if is_trusted else self.classify(frontier)
            probability[frontier] = wave
            self._live.update(frontier, wave)
            following = np.empty(8 * len(frontier), np.int64)
            frontier = following[: _advance(frontier, wave, *rule, following)]
        return seeds

    def classify(self, pixels: np.ndarray) -> np.ndarray:
        """The probabilities of some flat indices, as things stand."""
        if len(pixels) <= _CHUNK:
            return self._classify_chunk(pixels)
        chunks = np.array_split(pixels, 2 * -(-len(pixels) // (2 * _CHUNK)))
        return np.concatenate(list(self._parallel_map(self._classify_chunk, chunks)))

    def _classify_chunk(self, pixels: np.ndarray) -> np.ndarray:
        columns = np.empty((len(self._maps) + self._live.n_features, len(pixels)), np.float32)
        if self._maps.dtype == np.float16:  # which Numba cannot read
            columns[: len(self._maps)] = self._maps.take(pixels, axis=1)
        else:
            _gather(self._maps, pixels, columns)
        self._live.read(pixels, columns[len(self._maps) :])
        if self._record is not None:
            self._record(pixels, columns.T)
        return self._classifier.predict_proba(columns.T)[:, 1].astype(np.float32)


@plain_kernel
def _gather(maps: np.ndarray, pixels: np.ndarray, columns: np.ndarray) -> None:
    for feature in range(len(maps)):
        for i in range(len(pixels)):
            columns[feature, i] = maps[feature, np.uint64(pixels[i])]


@plain_kernel
def _advance(
    frontier: np.ndarray,
    wave: np.ndarray,
    threshold: float,
    gap_length: int,
    width: int,
    state: np.ndarray,
    following: np.ndarray,
) -> int:
    """List the next frontier and return its length. Shorter gaps claim their neighbours first."""
    for i in range(len(frontier)):
        if wave[i] > threshold:
            state[frontier[i]] = 1
        elif wave[i] > _DOUBTFUL:
            state[frontier[i]] += 1
        else:
            state[frontier[i]] = _CLOSED
    count = 0
    for level in range(1, gap_length + 2):
        for pixel in frontier:
            if state[np.uint64(pixel)] != level:
                continue
            for row in (pixel - width, pixel, pixel + width):
                for neighbour in (row - 1, row, row + 1):
                    if state[np.uint64(neighbour)] == 0:
                        state[np.uint64(neighbour)] = level
                        following[count] = neighbour
                        count += 1
    return count
