from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit

import element
from element.features import perceptrons, steered
from element.features.steered import SteeredImage


@pytest.fixture(scope="module")
def working(phantom):
    return element.Model.bundled().prepare(phantom[0]).working


def test_compiled_stages_equal_plain_matrix_products(working):
    image = SteeredImage(working.image, working.support)
    for index, stage in enumerate(element.Model.bundled().stages):
        pixels = perceptrons.open_pixels(image, working.inside, index)
        values = perceptrons.sample(stage.taps, image, pixels).astype(float)
        for layer in stage.layers[:-1]:
            values = np.maximum(layer[0] + values @ layer[1:], 0)
        expected = expit(stage.layers[-1][0] + values @ stage.layers[-1][1:])[:, 0]
        belief, sparse = np.empty((2, *working.image.shape), np.float32)
        for is_sparse, out in ((False, belief), (True, sparse)):
            variant = replace(stage, is_sparse=is_sparse)
            perceptrons.apply_stage(variant, image, working.inside, index, out)
        np.testing.assert_allclose(belief.ravel()[pixels], expected, atol=1e-4)
        assert expected.min() < 0.1 < 0.9 < expected.max()
        is_black = np.indices(belief.shape).sum(axis=0) % 2 == 0
        np.testing.assert_array_equal(sparse[is_black], belief[is_black])
        assert 0 < abs(sparse - belief).mean() < 0.01
        image.believe(belief)


@pytest.mark.parametrize("transposed", [False, True])
def test_the_white_squares_are_filled_along_a_hairline_and_not_across_it(transposed):
    line = np.zeros((60, 61), np.float32)
    line[30] = 1
    line = line.T.copy() if transposed else line
    image = SteeredImage(steered.MID_GREY - steered.CONTRAST * line, steered.halved(line) * 0 + 1)
    filled = line * (np.indices(line.shape).sum(axis=0) % 2 == 0)
    image.fill_between(filled)
    np.testing.assert_allclose(filled[5:-5, 5:-5], line[5:-5, 5:-5], atol=0.01)


@pytest.mark.parametrize("shape", [(90, 90), (91, 97)])
def test_a_tap_on_a_half_size_plane_lands_within_a_pixel_or_two(shape):
    rows, columns = np.indices(shape, np.float32)
    image = SteeredImage(steered.MID_GREY - columns, steered.halved(columns + 100 * (rows > 60)))
    pixels = np.flatnonzero((abs(rows - 40) < 8) & (abs(columns - 45) < 20))
    taps = np.array([[steered.SUPPORT, across, 0] for across in (0, 6, -17)])
    found = perceptrons.sample(taps, image, pixels)
    np.testing.assert_allclose(found, columns.ravel()[pixels, None] + taps[:, 1], atol=2.1)


@pytest.mark.parametrize("seed", range(12))
def test_a_perceptron_of_any_size_equals_plain_matrix_products(seed):
    random = np.random.default_rng(seed)
    sizes = [*random.integers(1, 130, 1 + seed % 4), 1]
    layers = [random.normal(0, 2 / a**0.5, (1 + a, b)).astype("f4") for a, b in pairwise(sizes)]
    columns = random.normal(size=(sizes[0], [0, 1, 33, 200][seed // 3])).astype("f4")
    values = columns.T
    for layer in layers:
        odds = layer[0] + values @ layer[1:]
        values = np.maximum(odds, 0)
    found = perceptrons.Perceptron(tuple(layers)).predict(columns)
    np.testing.assert_allclose(found, expit(odds[:, 0]), atol=2e-5)


def test_the_cascade_does_not_depend_on_how_pixels_are_shared_out(working, monkeypatch):
    results = []
    for chunk in (10**9, 1001):
        monkeypatch.setattr(perceptrons, "_BAND", chunk)
        results.append(np.empty((3, *working.image.shape), np.float32))
        image = SteeredImage(working.image, working.support)
        perceptrons.run_cascade(element.Model.bundled().stages, image, working.inside, results[-1])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("degrees", range(0, 360, 25))
def test_taps_turn_with_the_vessel(degrees):
    rows, columns = np.indices((90, 90)) - 45
    across = columns * np.cos(np.radians(degrees)) + rows * np.sin(np.radians(degrees))
    depth = np.exp(-(across**2) / 18).astype(np.float32)
    image = SteeredImage(steered.MID_GREY - steered.CONTRAST * depth, np.ones((45, 45), np.float32))
    pixels = np.flatnonzero((np.abs(np.abs(across) - 3) < 0.3) & (np.hypot(rows, columns) < 20))
    taps = np.array([[steered.SHARP, *tap] for tap in ((0, 0), (0, 6), (3, 0), (-6, 0))])
    here, along, centre, outside = perceptrons.sample(taps, image, pixels).T
    np.testing.assert_allclose(along, here, atol=0.15)
    assert centre.min() > 0.95
    assert outside.max() < 0.05
