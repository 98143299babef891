"""The ridges of a map of evidence, and the features of growth along them."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from element.features import trail
from element.features.line_graph import LineGraph
from element.features.ridge_lines import find_ridge_lines
from element.segmentation.waves import Waves

SHAPE = (120, 260)
ROWS, COLUMNS = np.indices(SHAPE)
INSIDE = np.pad(np.ones(np.subtract(SHAPE, 40), bool), 20)


def vessel(width, height=1.0, row=60.0, degrees=0.0):
    """A straight band with soft edges, through the middle column."""
    turn = np.radians(degrees)
    distance = abs((ROWS - row) * np.cos(turn) - (COLUMNS - 130) * np.sin(turn))
    return (height / (1 + np.exp(np.minimum(3 * (distance - width / 2), 50)))).astype(np.float32)


def as_mask(lines, kept=slice(None)):
    mask = np.zeros(SHAPE, bool)
    mask.flat[lines.pixels[kept]] = True
    return mask


def pieces(mask):
    return ndimage.label(mask, np.ones((3, 3)))[1]


@pytest.mark.parametrize("height", [0.2, 1])
@pytest.mark.parametrize("width", [2, 5, 9])
@pytest.mark.parametrize("degrees", [0, 17, 45, 90])
def test_a_line_has_its_place_direction_and_width_however_faint(degrees, width, height):
    lines = find_ridge_lines(vessel(width, height, 60.3, degrees), INSIDE)
    middle = abs(lines.points - (60 + 130j)) < 25
    across = np.exp(-1j * np.radians(degrees))
    assert pieces(as_mask(lines)) == 1
    assert 30 < middle.sum() < 55
    assert abs(((lines.points[middle] - (60.3 + 130j)) / across).real).max() < 0.3
    assert abs((lines.normals[middle] / across).real).min() > 0.98
    assert 2 * lines.half_widths[middle].mean() == pytest.approx(width, abs=0.4)


def test_the_lines_are_connected_just_as_the_evidence_is():
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=SHAPE).astype(np.float32)
        noise = cv2.GaussianBlur(noise, (0, 0), 1 + seed / 5)
        lines = find_ridge_lines(np.clip(noise / noise.std() - 0.5, 0, 1), INSIDE)
        parts = ndimage.label(lines.region, np.ones((3, 3)))[0]
        assert pieces(as_mask(lines)) == len(np.unique(parts.flat[lines.pixels])) > 0
        pixels, owners = lines.pixels_beside(lines.evidence > 0.5)
        assert len(np.unique(pixels)) == len(pixels)
        assert (parts.flat[pixels] == parts.flat[lines.pixels[owners]]).all()
        assert (lines.evidence[owners] > 0.5).all()


def test_smoothing_and_piece_sums_equal_those_of_the_image():
    for seed in range(10):
        random = np.random.default_rng(seed)
        mask = INSIDE & (random.random(SHAPE) < 0.05 + seed / 25)
        graph = LineGraph(np.flatnonzero(mask), SHAPE)
        assert np.array_equal(np.sort(graph.pixels), np.flatnonzero(mask))
        values = (random.random(SHAPE) * mask).astype(np.float32)
        means = ndimage.uniform_filter(values, 3) / (ndimage.uniform_filter(1.0 * mask, 3) + 1e-12)
        found = graph.smooth(values.flat[graph.pixels], 1)
        np.testing.assert_allclose(found, means.flat[graph.pixels], atol=1e-4)
        parts = ndimage.label(mask, np.ones((3, 3)))[0]
        sums = np.bincount(parts.ravel(), values.ravel())[parts.flat[graph.pixels]]
        found = graph.piece_sums(values.flat[graph.pixels], np.ones(len(found), bool))
        np.testing.assert_allclose(found, sums, rtol=1e-4, atol=1e-4)


def test_exactly_the_shallow_dips_that_sure_evidence_seals_off_are_filled():
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(size=SHAPE).astype(np.float32)
        noise = cv2.GaussianBlur(noise, (0, 0), 1 + seed / 5)
        evidence = np.clip(0.45 * noise / noise.std() + 0.6, 0, 1)
        lines = find_ridge_lines(evidence, INSIDE)
        dips = ndimage.label(evidence < 0.5, np.ones((3, 3)))[0]
        sealed = (dips > 0) & ~np.isin(dips, dips[~lines.region | (evidence < 0.18)])
        assert sealed.any()
        assert np.array_equal(lines.relief != evidence, sealed)


def test_no_evidence_gives_no_lines():
    lines = find_ridge_lines(np.zeros(SHAPE, np.float32), INSIDE)
    assert lines.smooth(lines.evidence, 3).shape == (0,)
    assert lines.pixels_beside(np.zeros(0, bool))[0].size == 0


@pytest.mark.parametrize("width", [11, 13, 16, 20])
@pytest.mark.parametrize("degrees", [0, 10, 45])
def test_a_vessel_too_wide_to_have_a_ridge_is_not_lost(width, degrees):
    evidence = vessel(width, degrees=degrees)
    lines = find_ridge_lines(evidence, INSIDE)
    kept = lines.without_spurs(np.ones(len(lines.pixels), bool))
    owned = np.zeros(evidence.size, bool)
    owned[lines.pixels_beside(kept)[0]] = True
    assert owned[((evidence > 0.5) & INSIDE).ravel()].mean() > 0.85


@pytest.mark.parametrize(("width", "reflex"), [(9, 3), (11, 3.5), (11, 4.5), (13, 4)])
def test_a_central_reflex_is_filled_but_the_gap_between_two_vessels_is_not(width, reflex):
    stretch = abs(COLUMNS - 130) < 40
    for depth, count in ((0.8, 1), (1, 2)):
        evidence = vessel(width) - 1.2 * stretch * vessel(reflex)
        evidence = np.clip(evidence, 1 - depth, 1) * vessel(width)
        lines = find_ridge_lines(evidence.astype(np.float32), INSIDE)
        assert as_mask(lines)[:, 130].sum() == count
        assert (lines.relief[60, 130] > 0.5) == (count == 1)


@pytest.mark.parametrize("radius", [12, 25, 40])
def test_a_loop_is_not_filled_though_there_is_some_evidence_all_over_it(radius):
    ring = abs(np.hypot(ROWS - 60, COLUMNS - 130) - radius) < 2.5
    evidence = np.where(ring, 1, 0.2).astype(np.float32)
    assert np.array_equal(find_ridge_lines(evidence, INSIDE).relief, evidence)


@pytest.mark.parametrize(("length", "stays"), [(5, False), (14, True)])
def test_a_spur_is_pruned_and_a_branch_is_not(length, stays):
    branch = vessel(2, degrees=90) * (ROWS >= 60) * (60 + length > ROWS)
    lines = find_ridge_lines(np.maximum(vessel(5), branch), INSIDE)
    assert as_mask(lines)[63:, 130].any()
    kept = as_mask(lines, lines.without_spurs(np.ones(len(lines.pixels), bool)))
    assert kept[63:, 130].any() == stays
    assert kept[:, 30:230].any(axis=0).all()


class ByEvidence:
    n_features = 1 + len(trail.NAMES)

    def predict_proba(self, samples):
        return np.c_[1 - samples[:, 0], samples[:, 0]]


def follow(evidence, seed_columns):
    lines, seen = find_ridge_lines(evidence, INSIDE), {}
    live = trail.Trail(trail.LineTraits(lines, np.full(SHAPE, 128, np.float32)))

    def record(pixels, samples):
        for pixel, sample in zip(pixels, samples, strict=True):
            seen[pixel % SHAPE[1]] = dict(zip(trail.NAMES, sample[1:], strict=True))

    probability = np.full(evidence.size, -1, np.float32)
    waves = Waves(evidence[None], as_mask(lines), ByEvidence(), live, 0.5, 16, record, map)
    waves.grow(lines.pixels[np.isin(lines.pixels % SHAPE[1], seed_columns)], False, probability)
    presence = probability[lines.pixels]
    live.close_gaps(presence, 0.5)
    return seen, as_mask(lines, presence > 0.5).any(axis=0)


def test_growth_knows_the_way_that_it_came():
    fading = np.where(COLUMNS < 200, vessel(6), vessel(3, 0.3))
    seen, _ = follow(fading, [40])
    seed, sure, faint, fainter = (seen[column] for column in (40, 150, 205, 212))
    assert seed["connectivity_confidence"] == -1
    assert sure["connectivity_confidence"] > 0.99 > 0.7 > faint["connectivity_confidence"]
    assert sure["connectivity_doubt"] == 0 < faint["connectivity_doubt"]
    assert faint["connectivity_doubt"] < fainter["connectivity_doubt"]
    assert faint["connectivity_widening"] < 0.9 < sure["connectivity_widening"] < 1.1
    assert sure["connectivity_heading"] > 0.95
    assert fainter["connectivity_joined"] == 1
    assert follow(vessel(6) * (COLUMNS < 100), [40])[0][80]["connectivity_joined"] == 0


def test_a_gap_is_closed_only_if_a_vessel_lies_beyond_it():
    dimmed = np.where((abs(COLUMNS - 100) < 5) | (COLUMNS > 180), 0.3, 1).astype(np.float32)
    _, found = follow(vessel(4) * dimmed, [40])
    assert found[30:180].all()
    assert not found[183:].any()
