"""A perceptron's forward pass, reading each sample's inputs straight from where they lie."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from .jit import plain_kernel

CACHE_LINE = 16  # floats
_LANES = 8  # layers are padded to a multiple of this many units
_BLOCK = 48  # samples that go through a layer before any goes on to the next
_MOST_ODDS = 14  # tinier probabilities would turn into slow denormal numbers further on
# How many samples and units have their sums in registers together, widest first.
_AVX512_TILES = {"scattered": ((4, 32), (4, 16), (4, 8)), "in a row": ((8, 16), (8, 8))}
_OTHER_TILES = {"scattered": ((2, 32), (3, 16), (4, 8)), "in a row": ((6, 16), (6, 8))}


class Places(NamedTuple):
    """Where some samples' inputs lie in a flat array.

    Input j of sample i is at `origins[j >= n_first, i] + offsets[frames[i], j]`.
    """

    origins: np.ndarray  # (2, samples or more) int64
    frames: np.ndarray  # (samples,) uint8
    offsets: np.ndarray  # (frames, inputs) int32
    n_first: int


class ForwardPass:
    """For layers of shape (1 + inputs, units), with the biases in row 0."""

    def __init__(self, layers: Sequence[np.ndarray]) -> None:
        padded = [np.pad(layer, ((0, 0), (0, -layer.shape[1] % _LANES))) for layer in layers]
        self._weights = _aligned(sum(layer.size for layer in padded))
        self._weights[:] = np.concatenate([layer.ravel() for layer in padded])
        self._shapes = np.array([layer.shape for layer in padded])
        self._room = 2 * _BLOCK * max(layer.shape[1] for layer in padded)

    def __call__(self, values: np.ndarray, places: Places) -> np.ndarray:
        """The probability of each sample."""
        out = np.empty(len(places.frames), np.float32)
        room = np.empty((3, _BLOCK), np.int64), np.empty(self._room + CACHE_LINE, np.float32)
        _forward(values, *places, self._weights, self._shapes, *room, out)
        return out


def _aligned(size: int) -> np.ndarray:
    room = np.empty(size + CACHE_LINE, np.float32)
    return room[-room.ctypes.data // 4 % CACHE_LINE :][:size]


def _weigh(values: Any, places: Any, offsets: Any, layer: Any, out: Any) -> None:
    """One layer for one block. This body runs only under NUMBA_DISABLE_JIT=1.

    The rows of `places` are each sample's two origins in `values`, and its row of `offsets`.
    Without `offsets`, the inputs lie in a row. `layer` is the weights, their shape, the least
    output, and how many inputs are read from the first origin.
    """
    weights, height, width, floor, n_first = layer
    taps = np.arange(height - 1)
    steps = taps if offsets is None else offsets[places[2]]
    inputs = values[places[(taps >= n_first).astype(int)].T + steps]
    weights = weights[: height * width].reshape(height, width)
    sums = weights[0] + (inputs[..., None] * weights[1:]).sum(axis=1)
    out[: sums.size] = np.maximum(sums, floor).ravel()


@overload(_weigh, inline="always")
def _compile_weigh(values: Any, places: Any, offsets: Any, layer: Any, out: Any) -> Callable:
    def compiled(values: Any, places: Any, offsets: Any, layer: Any, out: Any) -> None:
        _weigh_vectors(values, places, offsets, layer, out)  # type: ignore[call-arg]

    return compiled


@intrinsic
def _weigh_vectors(
    typing: Any, values: Any, places: Any, offsets: Any, layer: Any, out: Any
) -> Any:
    """In explicit vectors: the compiler would leave a plain loop's sums in memory."""
    return numba.void(values, places, offsets, layer, out), _generate


def _generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
    values, places, out = (
        context.make_array(signature.args[i])(context, code, arguments[i]).data for i in (0, 1, 4)
    )
    weights, height, width, floor, n_first = cgutils.unpack_tuple(code, arguments[3])
    weights = context.make_array(signature.args[3][0])(context, code, weights).data
    is_scattered = signature.args[2] != numba.none
    integer = cgutils.intp_t

    def item(start: Any, index: Any) -> Any:
        return code.load(code.gep(start, [index]))

    def spread(value: Any, vector: Any) -> Any:
        one_lane = code.insert_element(vector(None), value, integer(0))
        first_lane = ir.VectorType(ir.IntType(32), vector.count)(None)
        return code.shuffle_vector(one_lane, one_lane, first_lane)

    def reader(sample: Any, group: int) -> Callable:
        origin = code.gep(values, [item(places, code.add(sample, integer(group * _BLOCK)))])
        if not is_scattered:
            return lambda tap: item(origin, tap)
        offsets = context.make_array(signature.args[2])(context, code, arguments[2])
        frame = item(places, code.add(sample, integer(2 * _BLOCK)))
        row = code.gep(offsets.data, [code.mul(frame, code.extract_value(offsets.shape, 1))])
        return lambda tap: item(origin, code.sext(item(row, tap), integer))

    def weigh_tile(samples: list, first_unit: Any, vector: Any) -> None:
        def units(matrix: Any, row: Any) -> Any:
            start = code.gep(matrix, [code.add(code.mul(row, width), first_unit)])
            return code.bitcast(start, vector.as_pointer())

        biases = code.load(units(weights, integer(0)), align=4)
        sums = [cgutils.alloca_once_value(code, biases) for _ in samples]
        spans = (integer(0), n_first), (n_first, code.sub(height, integer(1)))
        for group, (first, last) in enumerate(spans[: 1 + is_scattered]):
            readers = [reader(sample, group) for sample in samples]
            with cgutils.for_range_slice(code, first, last, integer(1)) as (tap, _):
                row = code.load(units(weights, code.add(tap, integer(1))), align=4)
                for read, total in zip(readers, sums, strict=True):
                    term = code.fmul(spread(read(tap), vector), row, flags=["contract"])
                    code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
        for sample, total in zip(samples, sums, strict=True):
            value, least = code.load(total), spread(floor, vector)
            rectified = code.select(code.fcmp_ordered(">", value, least), value, least)
            code.store(rectified, units(out, sample), align=4)

    tiles = _AVX512_TILES if "+avx512f" in context.codegen().magic_tuple()[2] else _OTHER_TILES
    start = integer(0)
    for n_samples, n_units in tiles["scattered" if is_scattered else "in a row"]:
        size, vector = integer(n_units), ir.VectorType(ir.FloatType(), n_units)
        stop = code.sub(width, code.urem(code.sub(width, start), size))
        with (
            cgutils.for_range_slice(code, start, stop, size) as (unit, _),
            cgutils.for_range_slice(code, *map(integer, (0, _BLOCK, n_samples))) as (sample, _),
        ):
            weigh_tile([code.add(sample, integer(i)) for i in range(n_samples)], unit, vector)
        start = stop
    return context.get_dummy_value()


@plain_kernel
def _forward(
    values: np.ndarray,
    origins: np.ndarray,
    frames: np.ndarray,
    offsets: np.ndarray,
    n_first: int,
    weights: np.ndarray,
    shapes: np.ndarray,
    places: np.ndarray,
    units: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each sum is taken in one order, so a pixel's result does not depend on the others."""
    units, half = (
        units[-np.int64(units.ctypes.data) // 4 % CACHE_LINE :],
        (len(units) - CACHE_LINE) // 2,
    )
    outputs, inputs = units[:half], units[half:]
    for start in range(0, len(out), _BLOCK):
        count, at = min(_BLOCK, len(out) - start), 0
        for i in range(_BLOCK):
            sample = np.uint64(start + min(i, count - 1))
            places[0, i], places[1, i] = origins[0, sample], origins[1, sample]
            places[2, i] = frames[sample]
        for depth in range(len(shapes)):
            height, width = shapes[depth, 0], shapes[depth, 1]
            floor = np.float32(0 if depth < len(shapes) - 1 else -_MOST_ODDS)
            layer = weights[at:], height, width, floor, height - 1 if depth else n_first
            if depth:
                _weigh(inputs, places, None, layer, outputs)
            else:
                _weigh(values, places, offsets, layer, outputs)
            for i in range(_BLOCK):
                places[0, i] = i * width
            outputs, inputs, at = inputs, outputs, at + height * width
        for i in range(count):
            out[np.uint64(start + i)] = inputs[np.uint64(i * _LANES)]

    # The logistic function, by a series for exp(x / 64) and six squarings, which vectorise.
    one = np.float32(1)
    for i in range(len(out)):
        x = min(out[i], np.float32(_MOST_ODDS)) * np.float32(-1 / 64)
        power = one + x * np.float32(1 / 5)
        power = one + x * np.float32(1 / 4) * power
        power = one + x * np.float32(1 / 3) * power
        power = one + x * (one + x * np.float32(1 / 2) * power)
        for _ in range(6):
            power *= power
        out[i] = one / (one + power)
