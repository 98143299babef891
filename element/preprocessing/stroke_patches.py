"""Judge single pixels as stroke or retina, from a patch that is turned to lie along the stroke.

The judge is a small perceptron, which `experiments/train_marks.py` fits to generated drawings.
"""

import math
from typing import NamedTuple

import numpy as np

from element.features.jit import inner_kernel, plain_kernel

_TILES = 44  # along the shorter side; each gives one candidate
_NEARLY_GREY, _COLOURED = 6, 0.3  # grey levels; and the share of a colour image that is not
_SHARPEST = 0.7  # the logarithm of the most that one quantile of sharpness exceeds the next
_DIRECTIONS = 32
# A patch's (along, across) offsets. Colour is read at fewer, since JPEG blurs it.
_GREY_PATCH = [(v, u) for v in (-9, -4, -1, 0, 1, 4, 9) for u in (-7, -4, -2, -1, 0, 1, 2, 4, 7)]
_GREY_PATCH += [(v, u) for v in (-16, 16) for u in (-3, -1, 0, 1, 3)]
_HUE_PATCH = [(v, u) for v in (-5, 0, 5) for u in (-6, -3, -1, 0, 1, 3, 6)]
_TURNS = np.exp(2j * np.pi * np.arange(2 * _DIRECTIONS) / (2 * _DIRECTIONS))
_TURNED = np.outer(_TURNS, [complex(*offset) for offset in _GREY_PATCH + _HUE_PATCH])
_OFFSETS = _TURNED.round().view(float).reshape(len(_TURNS), -1, 2).astype(np.int8)
_N_GREY, _N_HUE, _N_OWN, _N_CONTEXT = len(_GREY_PATCH), len(_HUE_PATCH), 11, 7
N_FEATURES = _N_GREY + 2 * _N_HUE + _N_OWN + _N_CONTEXT
# A hair is also read this far along its course, and its neighbours between these distances.
_COURSE, _BANDS = np.array([-44, -32, -23, -15, -7, 7, 15, 23, 32, 44]), np.array([3, 15, 37])
_CALM_RANKS = np.array([0.7, 0.9, 0.98])
N_HAIR_FEATURES = N_FEATURES + len(_CALM_RANKS) + 2 * len(_COURSE) + 4 * (len(_BANDS) - 1)
_DOWN, _RIGHT = _TURNS.real.copy(), _TURNS.imag.copy()
_AHEAD = _GREY_PATCH.index((9, 0))
_DIFFERENCES = np.arange(-1020, 1021) / 4  # in grey levels, by quarters
_SQUASHED = (_DIFFERENCES / np.sqrt(12 * (abs(_DIFFERENCES) + 12)) / 2).astype(np.float32)


class Candidates(NamedTuple):
    """What a quick look along a grid of lines shows."""

    candidates: np.ndarray  # (n, 3): row, column and sharpness of each tile's sharpest pixel
    context: np.ndarray  # the image's mean colour, its usual sharpness, and how far from grey it is


def without_ink(context: np.ndarray) -> np.ndarray:
    """A dense grid sets an image's highest sharpness. A colour photograph's own is never far
    above the rest, whereas an angiogram's may be."""
    *_, usual, highest, colourfulness = context
    if colourfulness > 0:
        context = context.copy()
        context[-2] = min(highest, usual + _SHARPEST)
    return context


def find_candidates(
    pixels: np.ndarray, fov: np.ndarray, margin: int, of_hairs: bool = False
) -> Candidates:
    """Scan an (H, W, 1 or 3) uint8 image, `margin` pixels clear of the rim. Sharpest first."""
    tile = max(6, min(fov.shape) // _TILES)
    best = np.zeros((fov.shape[0] // tile + 1, fov.shape[1] // tile + 1, 3), np.int64)
    counts, colour = np.zeros(511, np.int64), np.zeros(4, np.int64)
    _scan(pixels, fov, tile, margin, best, counts, colour)
    total = max(counts.sum(), 1)
    usual = np.searchsorted(counts.cumsum(), np.array([0.5, 0.85, 0.96]) * total)
    # Coloured ink must not make a grey image pass for a coloured one.
    mean = (colour[:3] if colour[3] > _COLOURED * total else colour[[1, 1, 1]]) / total
    context = np.concatenate([mean / 128 - 1, np.log([*usual + 2, np.ptp(mean) + 1]) - 2.5])
    if of_hairs:
        context = np.concatenate([context, _calmest_half(best[..., 2])])
    best = best.reshape(-1, 3)
    return Candidates(best[np.argsort(-best[:, 2], kind="stable")], context.astype(np.float32))


def _calmest_half(sharpness: np.ndarray) -> np.ndarray:
    """How sharp the image's own vessels are. A fringe leaves one half of the tiles nearly clear."""
    rows, columns = sharpness.shape[0] // 2, sharpness.shape[1] // 2
    halves = (sharpness[:rows], sharpness[rows:], sharpness[:, :columns], sharpness[:, columns:])
    ordered = [np.sort(half[half > 0]) for half in halves if half.any()] or [np.zeros(1)]
    least = np.min([one[(_CALM_RANKS * len(one)).astype(int)] for one in ordered], axis=0)
    return 2 * np.log(least + 2) - 7


@plain_kernel
def _scan(
    pixels: np.ndarray,
    fov: np.ndarray,
    tile: int,
    margin: int,
    best: np.ndarray,
    counts: np.ndarray,
    colour: np.ndarray,
) -> None:
    """Sharpness is the second difference along the middle row or column of a tile.

    `counts` gets its histogram, and `colour` the sum of each channel and of the coloured pixels.
    """
    height, width, channels = pixels.shape
    middle, last = np.uint64(channels // 2), np.uint64(channels - 1)
    reds = greens = blues = coloured = np.int64(0)
    for y in range(margin, height - margin):
        near = max(y - y % (1 + margin // 12), margin)  # rows that are still in the cache
        above, level, below = fov[near - margin], fov[near], fov[near + margin]
        line, own = pixels[y], best[y // tile]
        for dy in range(0 if y % tile == tile // 2 else 2, 3, 2):
            before, after, dx = pixels[y - dy], pixels[y + dy], 2 - dy
            for place in range(margin + dy * tile // 4, width - margin, tile if dy else 1):
                x = np.uint64(place)  # unsigned, to spare the test for wrapping
                beside = level[np.uint64(place - margin)] & level[np.uint64(place + margin)]
                if not above[x] & level[x] & below[x] & beside:
                    continue
                sharpness, left, right = 0, np.uint64(place - dx), np.uint64(place + dx)
                for c in range(channels):
                    sides = np.int64(before[left, c]) + after[right, c]
                    sharpness = max(sharpness, abs(2 * np.int64(line[x, c]) - sides))
                counts[np.uint64(sharpness)] += 1
                red, green = np.int64(line[x, 0]), np.int64(line[x, middle])
                blue = np.int64(line[x, last])
                reds, greens, blues = reds + red, greens + green, blues + blue
                coloured += abs(red - green) + abs(blue - green) > _NEARLY_GREY
                column = np.uint32(place) // np.uint32(tile)
                if sharpness > own[column, 2]:
                    own[column, 0], own[column, 1], own[column, 2] = y, place, sharpness
    colour[0], colour[1], colour[2], colour[3] = reds, greens, blues, coloured


def describe(
    pixels: np.ndarray, depth: np.ndarray, context: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """A row for each flat index: its patch less itself, its own traits, and the context.

    With the longer context of hairs, it also has their course and their banks.
    """
    of_hairs, (rows, columns) = len(context) > _N_CONTEXT, np.divmod(places, pixels.shape[1])
    out = np.empty((len(places), N_HAIR_FEATURES if of_hairs else N_FEATURES), np.float32)
    start, inwards = N_FEATURES - _N_CONTEXT, np.empty_like(rows)
    out[:, start : start + len(context)] = context
    _read_patches(pixels, depth, rows, columns, inwards, out)
    if of_hairs:
        _read_fringes(pixels, rows, columns, inwards, start + len(context), out)
    return out


@plain_kernel
def _read_patches(
    pixels: np.ndarray,
    depth: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    inwards: np.ndarray,
    features: np.ndarray,
) -> None:
    """`inwards` gets the turn that leads along each stroke, away from the rim."""
    for n in range(len(rows)):
        y, x, out = rows[n], columns[n], features[n]
        red, green, blue = _colour(pixels, y, x)
        own = out[_N_GREY + 2 * _N_HUE :]
        turn = _read_edges(pixels, y, x, own[3:])
        offsets = _OFFSETS[turn]
        for i in range(_N_GREY):
            r, g, b = _colour(pixels, y + offsets[i, 0], x + offsets[i, 1])
            out[i] = _SQUASHED[1020 + r - red + 2 * (g - green) + b - blue]
        for i in range(_N_GREY, _N_GREY + _N_HUE):
            r, g, b = _colour(pixels, y + offsets[i, 0], x + offsets[i, 1])
            out[i] = _SQUASHED[1020 + 2 * (r - g - red + green)]
            out[i + _N_HUE] = _SQUASHED[1020 + 2 * (b - g - blue + green)]
        own[0], own[1], own[2] = red / 64 - 2, green / 64 - 2, blue / 64 - 2
        # How deep in the field it lies, and how squarely the stroke points at the rim.
        ahead = _at(depth, y + offsets[_AHEAD, 0], x + offsets[_AHEAD, 1])
        behind = _at(depth, y - offsets[_AHEAD, 0], x - offsets[_AHEAD, 1])
        own[8], own[9] = _at(depth, y, x) / 30, abs(ahead - behind) / 8
        own[10] = math.log1p(abs(red - green) + abs(blue - green)) - 2
        inwards[n] = turn if ahead > behind else turn + _DIRECTIONS


@plain_kernel
def _read_fringes(
    pixels: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    turns: np.ndarray,
    start: int,
    features: np.ndarray,
) -> None:
    """Write how deep a dark line stays along a straight course, and how striped its banks are."""
    for place in range(len(rows)):
        y, x, turn, out = rows[place], columns[place], turns[place], features[place]
        down = right = 0.0
        darkest = 10**6
        for near in range(turn + len(_DOWN) - 3, turn + len(_DOWN) + 4):
            dy, dx, light = _DOWN[near % len(_DOWN)], _RIGHT[near % len(_DOWN)], 0
            for v in range(-24, 25, 4):
                light += _green(pixels, y + v * dy, x + v * dx)
            if light < darkest:
                darkest, down, right = light, dy, dx
        own, n = _green(pixels, y + 0.0, x + 0.0), start
        for i in range(len(_COURSE)):
            row, column = y + _COURSE[i] * down, x + _COURSE[i] * right
            floor, one_bank, other_bank = 255, 0, 0
            for u in range(-5, 6):
                level = _green(pixels, row - u * right, column + u * down)
                floor = min(floor, level) if abs(u) <= 1 + abs(_COURSE[i]) // 30 else floor
                one_bank = max(one_bank, level) if u < 0 else one_bank
                other_bank = max(other_bank, level) if u > 0 else other_bank
            out[n] = _SQUASHED[1020 + 4 * (min(one_bank, other_bank) - floor)]
            out[n + 1] = _SQUASHED[1020 + 4 * (floor - own)]
            n += 2
        for band in range(len(_BANDS) - 1):
            for side in range(-1, 2, 2):
                stripes = grain = last = 0
                for u in range(_BANDS[band], _BANDS[band + 1], 2):
                    row, column = y - side * u * right, x + side * u * down
                    before = _green(pixels, row - 3 * down, column - 3 * right)
                    after = _green(pixels, row + 3 * down, column + 3 * right)
                    stripes += abs(before + after - last) if u > _BANDS[band] else 0
                    grain, last = grain + 2 * abs(before - after), before + after
                out[n], out[n + 1] = math.log(stripes + 8.0) - 4, math.log(grain + 8.0) - 4
                n += 2


@inner_kernel
def _green(pixels: np.ndarray, y: float, x: float) -> int:
    return _colour(pixels, int(y + 0.5), int(x + 0.5))[1]


@inner_kernel
def _read_edges(pixels: np.ndarray, y: int, x: int, out: np.ndarray) -> int:
    """Write five measures of how strong, straight and abrupt the edges around a pixel are.

    Returns the index of the turn that lays a patch along them, with its brighter side first.
    """
    yy = xx = xy = rise_y = rise_x = jags = steepest = level = 0
    lowest, highest = 1020, 0
    for row in range(y - 3, y + 3):
        b, d = _grey(pixels, row, x - 3), _grey(pixels, row + 1, x - 3)
        for column in range(x - 2, x + 4):
            a, b, c, d = b, _grey(pixels, row, column), d, _grey(pixels, row + 1, column)
            dy, dx = c + d - a - b, b + d - a - c
            yy, xx, xy = yy + dy * dy, xx + dx * dx, xy + dy * dx
            rise_y, rise_x, jags = (
                rise_y + dy,
                rise_x + dx,
                jags + (c - a - d + b) * (c - a - d + b),
            )
            steepest, level = max(steepest, max(abs(a - b), abs(a - c))), level + (a == b == c == d)
            lowest, highest = min(lowest, min(a, d)), max(highest, max(a, d))
    energy = yy + xx + 100
    out[0], out[1] = math.log(energy) / 2 - 6, 3 * math.hypot(yy - xx, 2 * xy) / energy - 2
    out[2], out[3] = 4 * math.sqrt(jags / energy) - 1, 5 * steepest / (highest - lowest + 8) - 3
    out[4] = math.sqrt(level) / 2
    across = math.atan2(2 * xy, yy - xx) / 2
    if rise_y * math.cos(across) + rise_x * math.sin(across) < 0:
        across += np.pi
    return round((across / np.pi + 0.5) * _DIRECTIONS) % (2 * _DIRECTIONS)


@inner_kernel
def _at(values: np.ndarray, y: int, x: int) -> float:
    return values[min(max(y, 0), values.shape[0] - 1), min(max(x, 0), values.shape[1] - 1)]


@inner_kernel
def _grey(pixels: np.ndarray, y: int, x: int) -> int:
    red, green, blue = _colour(pixels, y, x)
    return red + 2 * green + blue


@inner_kernel
def _colour(pixels: np.ndarray, y: int, x: int) -> tuple:
    """The image's edge is repeated."""
    row = np.uint64(min(max(y, 0), pixels.shape[0] - 1))
    column, last = np.uint64(min(max(x, 0), pixels.shape[1] - 1)), np.uint64(pixels.shape[2] - 1)
    return (
        np.int64(pixels[row, column, 0]),
        np.int64(pixels[row, column, last >> np.uint64(1)]),
        np.int64(pixels[row, column, last]),
    )
