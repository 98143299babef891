"""Tortuosity does not hang on how two vessels happen to meet."""

import cv2
import numpy as np
import pytest

import element


def drawn(*points, width=5):
    canvas = np.zeros((220, 220), np.uint8)
    return cv2.polylines(canvas, [np.rint(points).astype(np.int32)], False, 1, width).view(bool)


@pytest.mark.parametrize("degrees", [25, 50, 80, 100])
@pytest.mark.parametrize("width", [3, 8])
def test_two_straight_vessels_that_meet_are_not_a_hairpin(degrees, width):
    apex, half = np.array([110, 20]), np.radians(degrees / 2)
    arms = [apex + 120 * np.array([side * np.sin(half), np.cos(half)]) for side in (-1, 1)]
    assert element.measure(drawn(arms[0], apex, arms[1], width=width)).tortuosity < 1.02


def test_a_corner_is_neither_a_junction_nor_an_end():
    found = element.measure(drawn((20, 20), (20, 180), (180, 180)))
    assert (len(found.segments), len(found.junctions), len(found.end_points)) == (2, 0, 2)
    assert found.total_length == pytest.approx(325, rel=0.02)


@pytest.mark.parametrize("turn", range(4))
@pytest.mark.parametrize("by_fov", [False, True])
def test_a_path_along_the_rim_does_not_join_two_vessels(turn, by_fov):
    points = (20, 90), (90, 2), (130, 2), (200, 90)
    fov = np.pad(np.ones((220, 220), bool), 30 * by_fov)
    mask = np.rot90(np.pad(drawn(*points), 30 * by_fov), turn)
    found = element.measure(mask, fov=fov)
    assert found.tortuosity < 1.03
    assert (len(found.junctions), len(found.end_points)) == (0, 2)
    assert element.measure(np.pad(mask, 9)).tortuosity > 1.3  # wholly in view, it is one vessel


@pytest.mark.parametrize("contact", [60, 150, 180])
def test_a_vessel_along_the_frame_is_cut_only_where_it_comes_and_goes(contact):
    points = (2, 30), (20, 2), (20 + contact, 2), (38 + contact, 30)
    lengths = [segment.length for segment in element.measure(drawn(*points)).segments]
    assert len(lengths) == 3
    assert max(lengths) == pytest.approx(contact, abs=12)


def test_a_vessel_that_leaves_the_frame_at_a_shallow_angle_is_one_segment():
    assert len(element.measure(drawn((-5, 30), (230, -12))).segments) == 1


def test_a_rounded_hairpin_is_one_tortuous_vessel():
    turn = [(110 + 15 * np.cos(a), 40 - 15 * np.sin(a)) for a in np.linspace(0, np.pi, 20)]
    found = element.measure(drawn((125, 140), *turn, (95, 140)))
    assert len(found.segments) == 1
    assert found.tortuosity > 7


@pytest.mark.parametrize("move", [np.fliplr, np.flipud, np.rot90])
def test_a_mirrored_mask_measures_the_same(phantom, move):
    rows = (element.measure(mask).row() for mask in (phantom[1], move(phantom[1])))
    assert next(rows) == pytest.approx(next(rows), rel=1e-3)
