"""Strokes correct a base model."""

from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

import element
from element.training import examples, train
from element.training.examples import Examples
from element.training.scribbles import training_targets, with_both_kinds

PHOTO, TRUTH = element.make_phantom((160, 160))
QUICK = element.Settings(views=2, filter_samples=20_000, forest_samples=10_000)


def painted(*region):
    known = np.zeros_like(TRUTH)
    known[region] = True
    return known


def example(known):
    label = element.Label(TRUTH & known, known)
    return next(iter(Examples([PHOTO], [label], None, None, "auto", None)))


def test_only_a_region_with_enough_vessel_and_its_edges_stands_alone():
    row, column = np.argwhere(TRUTH)[TRUTH.sum() // 2]
    assert not example(painted(slice(80))).is_scribbled
    assert example(painted(slice(None, None, 6))).is_scribbled
    assert example(painted(slice(row - 5, row + 5), slice(column - 5, column + 5))).is_scribbled


def test_the_base_models_answer_stands_between_the_strokes():
    known, base = painted(slice(None, None, 20)), element.Model.bundled()
    strokes = example(known)
    vessel, weight = training_targets(strokes, base)
    window, fov = strokes.retina.window, strokes.retina.fov[strokes.retina.window]
    away = ~cv2.dilate(known.view(np.uint8), np.ones((9, 9), np.uint8)).view(bool)
    expected = np.where(known, TRUTH, base.segment(PHOTO).mask)[window]
    settled = (known | away)[window] & fov
    assert np.array_equal(vessel[settled], expected[settled])
    on, beside, far = (weight[row - window[0].start, 80] for row in (80, 81, 90))
    assert on > beside > far == 1
    assert not weight[~fov].any()


@pytest.mark.parametrize("is_vessel", [True, False])
def test_strokes_of_one_kind_gain_one_right_pixel_of_the_other(is_vessel):
    known = painted(80) & (is_vessel == TRUTH)
    both = with_both_kinds(element.Label(TRUTH & known, known), PHOTO, element.Model.bundled())
    assert TRUTH[both.known & ~known].tolist() == [not is_vessel]
    assert np.array_equal(both.vessel, TRUTH & both.known)


def test_training_on_strokes_keeps_what_the_base_model_knew():
    wide = cv2.dilate(TRUTH.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    base = train([PHOTO], [element.Label(wide)], preset=QUICK)
    base = replace(base, training_images=("earlier",))
    known = painted(80)
    strokes = element.Label(wide & known, known)
    built_on, bundled = (train([PHOTO], [strokes], preset=QUICK, base=b) for b in (base, None))
    kept, lost = (element.dice(m.segment(PHOTO).mask, wide) for m in (built_on, bundled))
    assert kept > lost + 0.03
    assert built_on.camera == base.camera
    assert bundled.camera == element.Model.bundled().camera
    assert "earlier" in built_on.training_images
    with pytest.raises(element.InputError, match="not both"):
        train([PHOTO], [strokes], base=base, from_scratch=True)


def with_choroid(seed):
    """A phantom with soft dark streaks that pass for vessels; and the streaks' centrelines."""
    image, truth = element.make_phantom((200, 200), seed)
    random, lines = np.random.default_rng(seed), np.zeros(truth.shape, np.uint8)
    for start in random.integers(40, 160, (10, 2)):
        cv2.line(lines, start.tolist(), (start + random.integers(-30, 30, 2)).tolist(), 1)
    shade = cv2.GaussianBlur(lines.astype(np.float32), (0, 0), 2)
    clear = cv2.distanceTransform((~truth).view(np.uint8), cv2.DIST_L2, 5) > 4
    return (
        (image * (1 - 2.6 * shade[..., None]).clip(0.2)).astype(np.uint8),
        truth,
        clear,
        lines > 0,
    )


def test_thin_background_strokes_hold_and_help_the_next_image():
    base = element.Model.bundled()
    (image, _, clear, lines), (other, truth, aside, _) = with_choroid(0), with_choroid(1)
    known = lines & clear & base.segment(image).mask
    assert known.sum() > 50
    strokes = with_both_kinds(element.Label(known & False, known), image, base)
    model = train([image], [strokes], n_jobs=1)
    assert model.segment(image).mask[known].mean() <= 0.1
    before, after = (one.segment(other).mask for one in (base, model))
    assert after[aside].sum() < 0.6 * before[aside].sum()
    assert element.dice(after, truth) > element.dice(before, truth)
    plain = [element.dice(one.segment(PHOTO).mask, TRUTH) for one in (base, model)]
    assert plain[1] > plain[0] - 0.01


def test_a_line_down_the_middle_erases_a_vessel_and_one_along_its_edge_trims_it(monkeypatch):
    found = np.zeros_like(TRUTH)
    found[77:84, 30:130] = True
    base = element.Model.bundled()
    monkeypatch.setattr("element.training.scribbles.segment_example", lambda *_: Mock(mask=found))
    for rows, width_left in ((80, 0), (slice(75, 78), 6)):
        label = element.Label(painted(80, 40), painted(80, 40) | painted(rows, slice(60, 100)))
        (one,) = Examples([PHOTO], [label], None, None, "auto", None)
        assert one.retina.in_frame(training_targets(one, base)[0])[:, 80].sum() == width_left


def test_each_image_is_inspected_once_while_there_is_room(monkeypatch):
    inspect = Mock(wraps=examples.inspect_upright)
    monkeypatch.setattr(examples, "inspect_upright", inspect)
    monkeypatch.setattr(examples, "_HELD_PIXELS", TRUTH.size)
    both = Examples([PHOTO] * 2, [TRUTH] * 2, None, None, "auto", None)
    assert len([*both, *both, *both]) == 6
    assert inspect.call_count == 1 + 3


def test_the_added_pixel_is_a_vessel_even_if_the_likeliest_one_was_cleaned_away():
    guess = element.Model.bundled().segment(PHOTO)
    guess.mask.flat[guess.probability.argmax()] = False
    known = painted(80) & ~TRUTH & ~guess.mask
    base = Mock(**{"segment.return_value": guess})
    both = with_both_kinds(element.Label(known & False, known), PHOTO, base)
    assert guess.mask[both.vessel].tolist() == [True]
