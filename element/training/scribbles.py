"""Read a few strokes: they correct a base model, whose answer stands between them."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from skimage.morphology import skeletonize

from element.errors import InputError
from element.inputs.labels import Label
from element.model import Model
from element.preprocessing.orientation import find_turn
from element.preprocessing.scale import working_zoom
from element.runtime.threads import threads
from element.segmentation.pipeline import prepare_retina
from element.segmentation.result import Segmentation
from element.training.examples import Example

_STROKE_SHARE = 0.2  # strokes count for up to this much of the field of view
# Vessel strokes lie on the faintest vessels: stressed more, they teach the filters to see noise.
MAX_EMPHASIS = 6
# Erased vessels count for this share of all the others, or this many times their area if less.
_ERASED_SHARE, _MAX_ERASED_EMPHASIS = 0.5, 60
_WIDTH_SHARE = 0.3  # of the erased area: less paint than this is too little to show widths
_MOST = 0.75


class Strokes(NamedTuple):
    """What some strokes say of a base model's result, within the retina's window."""

    vessel: np.ndarray  # the corrected result
    weight: np.ndarray  # over 1 on and beside the strokes, and 0 where nothing is known
    erased: np.ndarray  # the model's vessels under Background strokes, but for trims of edges
    shows_widths: bool  # whether any stroke says where a vessel ends


def training_targets(example: Example, base: Model | None) -> tuple[np.ndarray, np.ndarray]:
    """The vessels and the weight of each pixel, within the retina's window."""
    if base is not None and example.is_scribbled:
        return read_strokes(example, base)[:2]
    window = example.retina.window
    return example.label.vessel[window], example.known[window].astype(np.float32)


def read_strokes(example: Example, base: Model) -> Strokes:
    """The example remembers the answer."""
    if base not in example.strokes:
        found = segment_example(base, example).mask[example.retina.window]
        example.strokes[base] = _interpret(example, found)
    return example.strokes[base]


def segment_example(model: Model, example: Example, n_jobs: int | None = 1) -> Segmentation:
    """As `Model.segment`, without inspecting the image again."""
    zoom = working_zoom(example.retina, model.settings.working_width, model.camera)
    turn = find_turn(example.image)
    upright = turn.apply(example.image), example.retina.turned(turn)
    with threads(n_jobs) as parallel_map:
        prepared = prepare_retina(model, *upright, True, zoom, parallel_map, turn)
    return prepared.segment(n_jobs=n_jobs)


def _interpret(example: Example, found: np.ndarray) -> Strokes:
    retina, window = example.retina, example.retina.window
    known, fov = example.known[window], retina.fov[window]
    painted = known & example.label.vessel[window]
    covered = found & known & ~painted
    reach = max(2, round(retina.vessel_width / 3))
    false = _struck_out(known & ~painted, found, reach) & ~painted
    vessel = painted | (found & ~false & ~covered)

    # The user saw what lies beside a stroke and let it stand. It keeps strokes of one kind
    # from tipping the whole balance.
    emphasis = min(_STROKE_SHARE * np.count_nonzero(fov) / np.count_nonzero(known), MAX_EMPHASIS)
    seen = known.astype(np.float32) + _widened(known, reach)
    weight = np.maximum(np.float32(emphasis / 2) * seen, 1)
    if false.any():
        around = _widened(false, reach // 2) & ~vessel  # or the line would only move aside
        stress = _ERASED_SHARE * np.count_nonzero(vessel) / np.count_nonzero(around)
        weight[around] = np.maximum(weight[around], np.clip(stress, 2, _MAX_ERASED_EMPHASIS))
    # A line of one pixel says that there is a vessel, but not where it ends.
    body = cv2.erode(painted.view(np.uint8), np.ones((2, 2), np.uint8))
    lines = painted & ~found & ~_widened(body, 2)
    weight[_widened(lines, reach // 2) & ~known & ~vessel] = 0
    widened, trimmed = _widened(body, 1) & painted & ~found, covered & ~false
    # Any stroke grazes some edges, so trims count only where they are most of what was erased.
    shows_widths = (
        widened.sum() > _WIDTH_SHARE * covered.sum() or trimmed.sum() > _MOST * covered.sum()
    )
    return Strokes(
        vessel, weight * fov, covered & false if shows_widths else covered, bool(shows_widths)
    )


def _struck_out(background: np.ndarray, found: np.ndarray, reach: int) -> np.ndarray:
    """The vessels that Background strokes erase at their full width, rather than trim.

    Such a stroke reaches past the edge pixels, and covers most of the width or stays within it.
    """
    if not (covered := background & found).any():
        return covered
    skeleton = skeletonize(found)
    half_widths = cv2.distanceTransform(found.astype(np.uint8), cv2.DIST_L2, 5)[skeleton]
    offsets, nearest = cv2.distanceTransformWithLabels(
        (~skeleton).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    wiped, whole, stroke = (
        cv2.blur(part.astype(np.float32), (2 * reach + 1,) * 2)[covered]
        for part in (covered, found, background)
    )
    hit = nearest[covered]
    is_meant = (wiped > _MOST * whole) | (wiped > _MOST * stroke)
    middle = np.maximum(half_widths / 2, half_widths - 1)
    return found & np.isin(nearest, hit[is_meant & (offsets[covered] < middle[hit - 1])])


def _widened(mask: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)


def with_both_kinds(strokes: Label, image: np.ndarray, base: Model, **options: Any) -> Label:
    """Strokes of one kind only, with the base model's surest pixel of the other kind added.

    Training needs both kinds, and a file of one colour would pass for a complete label. The
    options are those of `Model.segment`.
    """
    assert strokes.known is not None
    guess = base.segment(image, **options)
    vessel, known = strokes.vessel.copy(), strokes.known.copy()
    if not (known & guess.fov).any():
        raise InputError("no stroke lies inside the field of view")
    for is_vessel, sureness in ((True, guess.probability), (False, 1 - guess.probability)):
        if not (known & guess.fov & (vessel == is_vessel)).any():
            if not (free := guess.fov & ~known & (guess.mask == is_vessel)).any():
                raise InputError(f"paint some {'vessel' if is_vessel else 'background'} too")
            surest = np.where(free, sureness, -1).argmax()
            vessel.flat[surest], known.flat[surest] = is_vessel, True
    return Label(vessel, known)
