"""Join detached branches to the tree, across short gaps in line with their ends.

Positions are complex: row + column × i, in pixels. The constants are in mean vessel widths,
so that they hold at any resolution.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from element.features.jit import inner_kernel, plain_kernel
from element.inputs.checks import check_same_size
from element.inputs.images import as_image, as_probability, green_channel
from element.inputs.masks import as_mask
from element.morphology.components import label_components
from element.morphology.thinning import mean_width, thin

_SPECK = 1.5  # the area under which a piece has no direction, and is not worth joining
_END = 2.5  # the length that gives an end its direction and width
_BUDGET = 0.9  # the blank gap that the sure end of a piece of unit area may cross
_LARGE = 30.0  # the area past which a piece earns no longer a gap
_SURE = 0.8  # the probability of an end that gets its whole budget
_LONGEST = 10.0
_WIDEST_PX = 64  # for the mean width: more is a blob's, and the work grows with its cube
_TURNS = np.radians([0, -6, 6, -12, 12, -18, 18, -24, 24, -30, 30, -36, 36])
_BENDS = np.array([0, -0.2, 0.2])  # radians per width


class Bridge(NamedTuple):
    """A path from the end of one piece into another, and the vessel's width, in pixels."""

    path: np.ndarray
    width: float


def reconnect(
    mask: np.ndarray,
    *,
    probability: np.ndarray | None = None,
    image: np.ndarray | None = None,
    fov: np.ndarray | None = None,
) -> np.ndarray:
    """Bridge the short gaps that cut branches off the tree. Call it before `clean`.

    Parameters
    ----------
    mask : (H, W) array
        Vessels, white on black.
    probability : (H, W) array, optional
        The map that the mask was cut from, 0 to 1 or 8- or 16-bit. Bridges follow it.
    image : (H, W) or (H, W, 3) array, optional
        The image, with dark or bright vessels. Bridges follow it if there is no `probability`.
    fov : (H, W) array, optional
        The field of view, which no bridge leaves.

    Returns
    -------
    (H, W) bool array
        A new mask that holds all of the old one.
    """
    mask = as_mask(mask).copy()
    inside = np.ones_like(mask) if fov is None else as_mask(fov)
    check_same_size("field of view", inside, "mask", mask)
    if probability is not None:
        probability = as_probability(probability)
        check_same_size("probability map", probability, "mask", mask)
    else:
        if image is not None:
            image = as_image(image)
            check_same_size("image", image, "mask", mask)
        probability = _guess_probability(mask, image, inside)
    draw_bridges(mask, find_bridges(mask, probability, inside), inside)
    return mask


def find_bridges(mask: np.ndarray, probability: np.ndarray, inside: np.ndarray) -> list[Bridge]:
    """The cheapest bridges that each join two pieces, and so close no loop."""
    # One memory layout, or the kernels would be compiled for each.
    mask, probability, inside = map(np.ascontiguousarray, (mask, probability, inside))
    count, labels = label_components(mask)
    if count < 2:
        return []
    unit, pixels = min(mean_width(mask), _WIDEST_PX), np.flatnonzero(mask)
    piece = labels.ravel()[pixels].astype(np.intp)
    area = np.bincount(piece) / unit**2
    is_branch = area >= _SPECK
    # The tree's own ends would add few bridges, and most of the time.
    detached = np.zeros_like(mask)
    detached.ravel()[pixels[is_branch[piece] & (piece != area.argmax())]] = True
    skeleton = np.pad(thin(detached), 1)

    offers = []
    for row, column in zip(*_ends(skeleton), strict=True):
        own = labels[row, column]
        describe = partial(_describe_end, skeleton, labels, probability, complex(row, column))
        tip, base, width, belief = describe(_END * unit)
        if width > unit:
            tip, base, width, belief = describe(_END * width)
        # A small piece or a faint end may be no vessel.
        budget = _BUDGET * unit * min(area[own], _LARGE) ** 0.25 * min(belief / _SURE, 1) ** 3
        trial, path = np.empty((2, int(_LONGEST * unit) + 2), complex)
        cost, other, length = _cheapest_arc(
            labels, is_branch, probability, inside, tip, base, width, unit, budget, trial, path
        )
        if other:
            offers.append((cost, own, other, Bridge(path[:length], width)))

    bridges, parent = [], list(range(count + 1))

    def root(piece: int) -> int:
        while parent[piece] != piece:
            parent[piece] = parent[parent[piece]]
            piece = parent[piece]
        return piece

    for _, own, other, bridge in sorted(offers, key=lambda offer: offer[0]):
        if root(own) != root(other):
            parent[root(own)] = root(other)
            bridges.append(bridge)
    return bridges


def draw_bridges(
    mask: np.ndarray,
    bridges: Iterable[Bridge],
    inside: np.ndarray,
    found_at: tuple[int, ...] | None = None,
) -> None:
    """Add bridges to a mask, in place. `found_at` is the shape that they were found at."""
    down, across = np.divide(mask.shape, found_at or mask.shape)
    inside = np.ascontiguousarray(inside)
    for path, width in bridges:
        points = (path.real + 0.5) * down - 0.5 + ((path.imag + 0.5) * across - 0.5) * 1j
        _stroke(mask, inside, points, width * down / 2)


def _guess_probability(
    mask: np.ndarray, image: np.ndarray | None, inside: np.ndarray
) -> np.ndarray:
    """High along solid vessels and low along wisps; raised where the image shows a vessel."""
    unit = min(mean_width(mask), min(mask.shape) / 4, _WIDEST_PX) + 1e-3
    solid = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), unit / 4)
    if image is None or not mask.any():
        return np.float32(0.8) * solid
    grey = np.array(green_channel(image), np.float32, order="C")
    cv2.GaussianBlur(grey, (0, 0), unit / 4, dst=grey)
    window, retina = (2 * round(1.5 * unit) + 1,) * 2, (inside & ~mask).astype(np.float32)
    detail = grey - cv2.blur(grey * retina, window) / (cv2.blur(retina, window) + 1e-6)
    contrast = float(np.median(detail[mask])) or math.inf  # its sign is the polarity
    return np.float32(0.65) * solid + np.float32(0.2) * np.clip(detail / contrast, -1, 1)


def _ends(skeleton: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns, less the frame, of a framed skeleton's pixels with one neighbour."""
    pixels, width = np.flatnonzero(skeleton), skeleton.shape[1]
    around = np.add.outer([-width, 0, width], [-1, 0, 1]).ravel()
    tips = pixels[skeleton.ravel()[pixels[:, None] + around].sum(axis=1) == 2]
    return tips // width - 1, tips % width - 1


@plain_kernel
def _describe_end(
    skeleton: np.ndarray, labels: np.ndarray, probability: np.ndarray, tip: complex, length: float
) -> tuple[complex, complex, float, float]:
    """The two ends of the vessel's axis near a tip, its width there, and its probability."""
    own, row, column, side = _label_at(labels, tip), int(tip.real), int(tip.imag), int(length) + 1
    base, middle, belief, count = tip, tip, 0.0, 0
    for y in range(row - side, row + side + 1):
        for x in range(column - side, column + side + 1):
            point = y + x * 1j
            if _label_at(labels, point) == own and skeleton[y + 1, x + 1]:
                distance = abs(point - tip)
                if 0 < distance <= length + 1:
                    belief, count = belief + probability[y, x], count + 1
                    base = point if distance > abs(base - tip) else base
                    middle = point if abs(middle - tip) < distance <= 0.4 * length else middle

    # A skeleton hooks into a corner of a blunt end, so the axis comes from cross-sections.
    ahead, width = _unit(tip - base), 0.0
    for _ in range(2):
        near, near_width = _cross_section(labels, middle, ahead, length)
        far, far_width = _cross_section(labels, base, ahead, length)
        width = (near_width + far_width) / 2
        if abs(near - far) > 2:
            ahead = _unit(near - far)
    on_axis = near + ahead * (((tip - near) * ahead.conjugate()).real - 0.5)
    if _label_at(labels, on_axis) == own:
        tip = on_axis
    return tip, tip - ahead * abs(tip - base), width, belief / count


@inner_kernel
def _cross_section(
    labels: np.ndarray, point: complex, ahead: complex, limit: float
) -> tuple[complex, float]:
    """The midpoint and the width of the vessel at a point."""
    own, across, left, right = _label_at(labels, point), 1j * ahead, 0.125, 0.125
    while left < limit and _label_at(labels, point + across * left) == own:
        left += 0.25
    while right < limit and _label_at(labels, point - across * right) == own:
        right += 0.25
    return point + across * ((left - right) / 2), left + right - 0.25


@plain_kernel
def _cheapest_arc(
    labels: np.ndarray,
    is_branch: np.ndarray,
    probability: np.ndarray,
    inside: np.ndarray,
    tip: complex,
    base: complex,
    width: float,
    unit: float,
    budget: float,
    trial: np.ndarray,
    path: np.ndarray,
) -> tuple[float, int, int]:
    """Try a fan of arcs from a tip. Fill `path`; return its cost, piece reached (or 0), length."""
    own, ahead = _label_at(labels, tip), _unit(tip - base)
    reached = length = 0
    for arc in range(len(_TURNS) * len(_BENDS)):
        turn, bend = _TURNS[arc // len(_BENDS)], _BENDS[arc % len(_BENDS)]
        point, cost = tip, 0.0
        for step in range(len(path)):
            heading = ahead * (math.cos(turn) + math.sin(turn) * 1j)
            trial[step], label = point, _label_at(labels, point)
            row, column = int(point.real + 0.5), int(point.imag + 0.5)
            if label < 0 or not inside[row, column] or cost >= budget:
                break
            if label != own and is_branch[label]:
                # A vessel does not spring from a much thinner one.
                filled = _share_filled(labels, label, point, heading * width)
                cost /= filled * filled * filled
                if cost < budget and not _runs_alongside(
                    labels, label, tip, base, point, len(path)
                ):
                    budget, reached, length = cost, label, step + 1
                    trial[step] = row + column * 1j
                    for i in range(length):
                        path[i] = trial[i]
                break
            if label == 0:
                doubt = 1 - 2 * probability[row, column]
                cost += (doubt if doubt > 0.2 else 0.2) * (1 + 1.5 * turn * turn + abs(bend) / 2)
            point += heading
            turn += bend / unit
    return budget, reached, length


@inner_kernel
def _runs_alongside(
    labels: np.ndarray, other: int, tip: complex, base: complex, met: complex, limit: int
) -> bool:
    """Whether the other piece lies beside the whole end, and is level with it or only grazed."""
    side = 1j * _unit(tip - base)
    for _ in range(2):
        at_tip = at_base = 0
        while at_tip < limit and _label_at(labels, tip + side * at_tip) != other:
            at_tip += 1
        while at_base < limit and _label_at(labels, base + side * at_base) != other:
            at_base += 1
        is_level = at_base - at_tip <= 1 + 0.1 * abs(tip - base)
        # Some other vessel of the tree may pass by, well beyond the one that was met.
        is_the_one_met = at_tip <= abs(met - tip) + 1
        if at_base < limit and is_the_one_met and (is_level or abs(met - tip) > 3 * at_tip):
            return True
        side = -side
    return False


@inner_kernel
def _share_filled(labels: np.ndarray, piece: int, point: complex, side: complex) -> float:
    """How well a piece fills the patch that reaches one `side` ahead; most of it will do."""
    filled = 1
    for along in range(4):
        for across in range(-1, 2):
            filled += _label_at(labels, point + side * complex(along / 4, across / 4)) == piece
    return filled / 11 if filled < 11 else 1.0


@inner_kernel
def _unit(step: complex) -> complex:
    """Numba is slow to compile a complex division."""
    return complex(step.real / abs(step), step.imag / abs(step))


@inner_kernel
def _label_at(labels: np.ndarray, point: complex) -> int:
    row, column = math.floor(point.real + 0.5), math.floor(point.imag + 0.5)
    if 0 <= row < labels.shape[0] and 0 <= column < labels.shape[1]:
        return labels[row, column]
    return -1


@plain_kernel
def _stroke(mask: np.ndarray, inside: np.ndarray, points: np.ndarray, radius: float) -> None:
    """Paint discs along a line, and the pixels under it, so that the thinnest is unbroken."""
    reach = int(radius) + 1
    for i in range(1, len(points)):
        steps = int(2 * abs(points[i] - points[i - 1])) + 1
        for step in range(steps + 1):
            point = points[i - 1] + (points[i] - points[i - 1]) * (step / steps)
            row, column = int(point.real + 0.5), int(point.imag + 0.5)
            for y in range(row - reach, row + reach + 1):
                for x in range(column - reach, column + reach + 1):
                    near = math.hypot(y - point.real, x - point.imag) < radius
                    if 0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and inside[y, x]:
                        mask[y, x] |= near or (y == row and x == column)
