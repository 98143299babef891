"""Find the strokes that a fitted judge knows: those of a pen, or the hairs of an eyelid.

The sharpest pixels are judged first, and a stroke is followed from each that convinces. So a clean
image costs only a few hundred judgements.
"""

from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from element.features.perceptrons import Perceptron
from element.preprocessing.stroke_patches import describe, find_candidates, without_ink

NO_DEPTH = np.zeros((1, 1), np.float32)

_SUREST, _FAIRLY_SURE = 9, 4  # log odds; no pixel counts for more than the first
_AT_ONCE = 4096  # pixels, which bounds the memory
_FAINTEST = 12  # the sharpness of a hairline that is 6 grey levels deep
_STRETCH = (11, 11)
_RULED, _RULED_PIXELS = 0.3, 90  # a share of the shorter side, and the least that it may be
_FEWEST_HAIRS, _RINGS = 3, range(8, 60, 8)  # and the depths at which they are counted, in pixels
_FRINGE_DEPTH = 45  # pixels from the rim, within which the first look for hairs keeps
_SHARPEST = 6  # candidates whose neighbours are judged at the first look too
_BESIDE = np.ones((61, 61), np.uint8)  # around a fringe, a doubtful stroke is one more hair
_AS_SURE = 0.85  # far from a fringe, a stroke with less of its mean evidence is a vein
_ROOTED = 4  # rim margins, within which a stroke that comes in from the rim must begin


class Judge(NamedTuple):
    """A perceptron, and how much it takes to believe it. Evidence is a sum of log odds."""

    name: str
    first_look: float  # the share of the candidates that are judged before giving up
    worth_a_look: int  # fairly sure pixels; with fewer, the other candidates are left
    doubt: int  # the log odds of a pixel that are no evidence yet
    steady: float  # the mean log odds that a stroke must keep, all along
    proof: float  # the evidence that one stroke must have, or a fringe of hairs between them
    likely: float  # the evidence that makes a stroke likely
    from_rim: bool = False  # as hairs come; or else anywhere, and perhaps along a ruler

    @property
    def path(self) -> Path:
        return Path(__file__).with_name(f"{self.name}.npz")


def rim_margin(fov: np.ndarray) -> int:
    """How far in the rim's own colours and steps may reach."""
    return max(4, min(fov.shape) // 55)


def find_strokes(
    judge: Judge,
    pixels: np.ndarray,
    fov: np.ndarray,
    depth: np.ndarray = NO_DEPTH,
    plain: np.ndarray | None = None,
) -> np.ndarray | None:
    """The log odds on the strokes of an (H, W, 1 or 3) uint8 image, and 0 elsewhere; or None.

    `depth` is each pixel's distance from the rim, for a judge of strokes that come `from_rim`.
    `plain` is the part of the field that shows what the image itself is like, if not all does.
    """
    margin = rim_margin(fov)
    candidates, context = find_candidates(pixels, fov, margin, judge.from_rim)
    if plain is not None:
        context = find_candidates(pixels, plain, margin, judge.from_rim).context
    context = context if judge.from_rim else without_ink(context)
    count = round(judge.first_look * len(candidates))
    candidates = candidates[candidates[:, 2] >= _FAINTEST]
    if judge.from_rim:  # blurred hairs are not the sharpest things, so the rest is sampled too
        near = candidates[depth[candidates[:, 0], candidates[:, 1]] < _FRINGE_DEPTH]
        first = np.concatenate([near[:count], near[count::5][:count]])
    else:
        first = np.concatenate([candidates[:count], _beside(candidates[:_SHARPEST])])
    odds = np.zeros(fov.shape, np.int8)
    follow = partial(follow_strokes, pixels, fov, depth, context, _perceptron(judge))
    if follow(first, odds) < judge.worth_a_look:
        return None
    follow(np.r_[candidates, _beside(candidates[:count])], odds)
    if not judge.from_rim:
        _trust_ruled_lines(odds)
    _prune(odds, judge.steady)
    labels, evidence = _weigh(odds, judge.doubt, fov)
    is_likely = evidence > judge.likely
    odds = np.maximum(odds, 0)
    if not judge.from_rim:
        return odds * is_likely[labels] if evidence.max() > judge.proof else None
    is_likely &= np.isin(np.arange(len(evidence)), labels[depth < _ROOTED * margin])
    hairs = (odds > 0) & is_likely[labels]
    if evidence[is_likely].sum() <= judge.proof or not _is_fringe(hairs, depth):
        return None
    near = _around_fringes(hairs, odds - judge.doubt, depth)
    # Without colour, the doubtful strokes are as likely to be vessels.
    return odds * (near & hairs if pixels.shape[2] == 1 else near)


def passes(judge: Judge, pixels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Which of the chosen pixels, each taken singly, are likelier stroke than not."""
    whole, odds = np.ones_like(chosen), np.zeros(chosen.shape, np.int8)
    context = find_candidates(pixels, whole, rim_margin(whole)).context
    follow_strokes(pixels, chosen, NO_DEPTH, context, _perceptron(judge), np.argwhere(chosen), odds)
    return odds > 0


def follow_strokes(
    pixels: np.ndarray,
    fov: np.ndarray,
    depth: np.ndarray,
    context: np.ndarray,
    perceptron: Perceptron,
    seeds: np.ndarray,
    odds: np.ndarray,
) -> int:
    """Judge the seeds, and go on from each in a stroke. Returns how many are fairly sure.

    `odds` starts at 0. A stroke gets its log odds, rounded up, and other pixels tried get -1.
    """
    (height, width), flat, total = fov.shape, odds.ravel(), 0
    waiting, reach = seeds[:, 0] * width + seeds[:, 1], np.arange(-2, 3)[:, None]
    while len(waiting := np.unique(waiting[flat[waiting] == 0])):
        flat[waiting] = -1
        waiting = waiting[fov.ravel()[waiting]]
        parts = np.array_split(waiting, 1 + len(waiting) // _AT_ONCE)
        chance = np.concatenate(
            [perceptron.predict(describe(pixels, depth, context, part).T) for part in parts]
        )
        stroke, chance = waiting[chance > 0.5], chance[chance > 0.5]
        flat[stroke] = np.minimum(np.ceil(np.log(chance / (1 - chance))), _SUREST)
        total += int(np.count_nonzero(flat[stroke] >= _FAIRLY_SURE))
        rows, columns = np.divmod(stroke, width)
        rows, columns = (rows + reach).clip(0, height - 1), (columns + reach).clip(0, width - 1)
        waiting = (rows[:, None] * width + columns).ravel()
    return total


def _beside(candidates: np.ndarray) -> np.ndarray:
    """The sharpest pixel of a word may be a gap between its letters, and so no stroke."""
    return (candidates[:, None] + [(2, 0, 0), (-2, 0, 0), (0, 2, 0), (0, -2, 0)]).reshape(-1, 3)


def _around_fringes(hairs: np.ndarray, evidence: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """The surroundings of each group of hairs that is a fringe, or is as sure as the main one."""
    count, groups = cv2.connectedComponents(cv2.dilate(hairs.view(np.uint8), _BESIDE))
    total = np.bincount(groups[hairs], evidence[hairs], count)
    sureness = total / np.maximum(np.bincount(groups[hairs], minlength=count), 1)
    is_fringe = [_is_fringe(hairs & (groups == group), depth) for group in range(count)]
    return ((sureness > _AS_SURE * sureness[total.argmax()]) | is_fringe)[groups]


def _is_fringe(hairs: np.ndarray, depth: np.ndarray) -> bool:
    """Whether several run side by side at some depth. One alone is more likely a vein."""
    solid = cv2.morphologyEx(hairs.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    rings = (solid & (abs(depth - middle) < 2) for middle in _RINGS)
    return any(cv2.connectedComponents(ring)[0] > _FEWEST_HAIRS for ring in rings)


@cache
def _perceptron(judge: Judge) -> Perceptron:
    with np.load(judge.path) as arrays:
        return Perceptron(tuple(arrays.values()))


def _trust_ruled_lines(odds: np.ndarray) -> None:
    """In place: a doubtful stroke is ink if it is straight for longer than any vessel."""
    shortest = max(_RULED * min(odds.shape), _RULED_PIXELS)
    passed = (odds > 0).view(np.uint8)
    lines = cv2.HoughLinesP(
        passed, 1, np.pi / 360, 30, minLineLength=shortest, maxLineGap=shortest / 12
    )
    if lines is not None:
        near = cv2.polylines(np.zeros_like(passed), list(lines.reshape(-1, 2, 2)), False, (1,), 3)
        odds[(near > 0) & (odds > 0)] = _SUREST


def _prune(odds: np.ndarray, steady: float) -> None:
    """In place: drop the hesitant stretches, where a stroke has led on into a vessel."""
    sure = np.maximum(odds, 0).astype(np.float32)
    odds *= cv2.blur(sure * sure, _STRETCH) > steady * cv2.blur(sure, _STRETCH)


def _weigh(odds: np.ndarray, doubt: int, fov: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map of the strokes' labels, and the evidence for each that lies clear of the rim."""
    joined = cv2.dilate((odds > 0).view(np.uint8), np.ones((5, 5), np.uint8))
    count, labels = cv2.connectedComponents(joined)
    inner = cv2.erode(fov.view(np.uint8), np.ones((2 * rim_margin(fov) + 1,) * 2), borderValue=(0,))
    sure = (odds > doubt) & inner.view(bool)
    return labels, np.bincount(labels[sure], odds[sure] - doubt, count)
