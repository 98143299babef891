"""Filters learned from the training images: a cascade of small perceptrons on steered taps.

The first stage screens the whole field. Each later one looks again, at the image and at the answer
so far, wherever there may be a vessel. Every stage's probability is a feature of the forest.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .forward_pass import CACHE_LINE, ForwardPass, Places
from .jit import plain_kernel
from .steered import BELIEF, BELIEF_1, COARSE, MARGIN, PLANES, SteeredImage, turn_taps

_DOUBT = 0.065  # a later stage skips pixels whose surroundings are less probable than this
_SETTLED = 0.05  # the third also skips those that the second put this near to 0 or 1
_BAND = 50_000  # pixels of the image to a task: their planes then fit in the cache


@dataclass(frozen=True, eq=False)
class Perceptron:
    """Layers of shape (1 + inputs, units), with the biases in row 0.

    Every layer is rectified but the last, whose one unit gives the log-odds of a vessel.
    """

    layers: tuple[np.ndarray, ...]

    def __post_init__(self) -> None:
        # Compiled code indexes with these unchecked.
        for layer in self.layers:
            _check_matrix(layer)
        widths = [layer.shape[1] for layer in self.layers]
        if [len(layer) - 1 for layer in self.layers[1:]] != widths[:-1] or widths[-1:] != [1]:
            raise ValueError("a filter's layers do not fit together")

    @property
    def n_inputs(self) -> int:
        return len(self.layers[0]) - 1

    def predict(self, columns: np.ndarray) -> np.ndarray:
        """The probabilities of some samples, given as float32 of shape (inputs, samples)."""
        count, values = columns.shape[1], columns.ravel("A")
        input_step, sample_step = (1, self.n_inputs) if np.isfortran(columns) else (count, 1)
        offsets = input_step * np.arange(self.n_inputs, dtype=np.int32)[None]
        origins = np.tile(np.arange(count) * sample_step, (2, 1))
        frames = np.zeros(count, np.uint8)
        return self.forward(values, Places(origins, frames, offsets, self.n_inputs))

    @cached_property
    def forward(self) -> ForwardPass:
        return ForwardPass(self.layers)


@dataclass(frozen=True, eq=False)
class Stage:
    """Taps of shape (n, 3), and the layers of the perceptron that weighs them.

    One that `is_sparse` looks only at the black squares of a chessboard, and interpolates the rest.
    """

    taps: np.ndarray
    layers: tuple[np.ndarray, ...]
    is_sparse: bool = False

    def __post_init__(self) -> None:
        _check_matrix(self.taps)
        plane, across, along = self.taps.T
        if not np.isin(plane, range(PLANES)).all() or np.hypot(across, along).max() > MARGIN - 2:
            raise ValueError("a tap lies outside the image")
        if Perceptron(self.layers).n_inputs != len(self.taps):
            raise ValueError("a filter's layers do not fit together")

    @cached_property
    def _arranged(self) -> "_Arranged":
        is_coarse = np.isin(self.taps[:, 0], COARSE)
        order = np.argsort(is_coarse, kind="stable")
        forward = ForwardPass((self.layers[0][np.r_[0, order + 1]], *self.layers[1:]))
        turned = turn_taps(self.taps[order])
        return _Arranged(forward, turned, int((~is_coarse).sum()), np.setdiff1d(turned[0], COARSE))

    @property
    def needs_belief(self) -> bool:
        """Whether it reads an earlier stage's answer."""
        return bool((self.taps[:, 0] >= BELIEF).any())


class _Arranged(NamedTuple):
    """A stage, with the taps of the coarse planes last."""

    forward: ForwardPass
    turned_taps: np.ndarray
    n_fine: int
    fine_planes: np.ndarray


def _check_matrix(array: np.ndarray) -> None:
    if array.dtype != np.float32 or array.ndim != 2 or not 0 < array.size <= 2**16:
        raise ValueError("a filter is not a small float32 matrix")
    if not (array.flags.c_contiguous and np.all(np.abs(array) < 1e4)):
        raise ValueError("a filter has impossible values")


def run_cascade(
    stages: Sequence[Stage],
    steered: SteeredImage,
    inside: np.ndarray,
    out: np.ndarray,
    parallel_map: Callable[..., Iterable] = map,
) -> None:
    """Fill `out`, of shape (stages, H, W), with each stage's probability of a vessel.

    `inside` must be False within MARGIN of the edge.
    """
    for index, stage in enumerate(stages):
        if index:
            steered.believe(out[index - 1])
        apply_stage(stage, steered, inside, index, out[index], parallel_map)


def open_pixels(steered: SteeredImage, inside: np.ndarray, index: int) -> np.ndarray:
    """The flat indices at which a stage may look, once `steered` believes the one before it."""
    origins, frames = _select(steered, inside, index, 1, 0, np.empty(inside.shape, np.float32))
    return origins[0, : len(frames)].copy()


def apply_stage(
    stage: Stage,
    steered: SteeredImage,
    inside: np.ndarray,
    index: int,
    out: np.ndarray,
    parallel_map: Callable[..., Iterable] = map,
) -> None:
    """Fill the map `out`. Where the stage does not look, the answer so far stands."""
    forward, turned_taps, n_fine, fine_planes = stage._arranged
    offsets, starts = steered.offsets(turned_taps), steered.starts[fine_planes]
    halo = MARGIN // 2 * len(out[0])

    def apply(rows: tuple[int, int]) -> None:
        top, bottom = rows
        origins, frames = _select(steered, inside, index, 1 + stage.is_sparse, top, out[top:bottom])
        if len(pixels := origins[0, : len(frames)]):
            _fetch(steered.values, starts, pixels[0] - halo, pixels[-1] + halo)
            out.ravel()[pixels] = forward(steered.values, Places(origins, frames, offsets, n_fine))

    count = 2 * -(-out.size // (2 * _BAND))
    list(parallel_map(apply, pairwise(len(out) * band // count for band in range(count + 1))))
    if stage.is_sparse:
        steered.fill_between(out)


def sample(taps: np.ndarray, steered: SteeredImage, pixels: np.ndarray) -> np.ndarray:
    """What a stage with these taps sees, with shape (pixels, taps)."""
    width = steered.frames.shape[1]
    blocks = pixels // width // 2 * (width // 2) + pixels % width // 2
    origins = np.where(np.isin(taps[:, 0], COARSE), blocks[:, None], pixels[:, None])
    offsets = steered.offsets(turn_taps(taps))
    return steered.values[origins + offsets[steered.frames.ravel()[pixels]]]


def _select(
    steered: SteeredImage, inside: np.ndarray, index: int, step: int, top: int, out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The origins and the frames of the open pixels in some rows. `out` gets the answer so far.

    With a `step` of 2, only the black squares of a chessboard are open.
    """
    origins, frames = np.empty((2, out.size + 1), np.int64), np.empty(out.size + 1, np.uint8)
    beliefs, row = (steered.planes[BELIEF], steered.planes[BELIEF_1]), np.empty_like(inside[0])
    count = _list(inside, *beliefs, steered.frames, index, step, top, row, origins, frames, out)
    return origins, frames[:count]


@plain_kernel
def _list(
    inside: np.ndarray,
    belief: np.ndarray,
    nearby: np.ndarray,
    all_frames: np.ndarray,
    index: int,
    step: int,
    top: int,
    is_open: np.ndarray,
    origins: np.ndarray,
    frames: np.ndarray,
    out: np.ndarray,
) -> int:
    count, width, pixels = 0, inside.shape[1], origins[0]
    settled = np.float32(0.5 - _SETTLED if index > 1 else 1)
    for y in range(top, top + len(out)):
        within, own, around, answer, first = inside[y], belief[y], nearby[y], out[y - top], count
        if index:
            for x in range(width):
                is_unsure = abs(own[x] - np.float32(0.5)) < settled
                is_open[x] = within[x] & is_unsure & (around[x] > np.float32(_DOUBT))
                answer[x] = own[x]
        else:
            for x in range(width):
                is_open[x], answer[x] = within[x], 0
        for x in range(y % step, width, step):
            pixels[np.uint64(count)] = x
            count += is_open[np.uint64(x)]
        for i in range(first, count):
            at = np.uint64(i)
            frames[at] = all_frames[y, np.uint64(pixels[at])]
            origins[1, at] = y // 2 * (width // 2) + (pixels[at] >> 1)
            pixels[at] += y * width
    return count


@plain_kernel
def _fetch(values: np.ndarray, starts: np.ndarray, first: int, last: int) -> np.float32:
    """Bring a part of some flat planes into the cache. In order, that is many times quicker."""
    total = np.float32(0)
    for start in starts:
        for i in range(start + first, start + last, CACHE_LINE):
            total += values[np.uint64(i)]
    return total
