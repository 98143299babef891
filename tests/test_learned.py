import numpy as np
import pytest
from element.features import learned, steered
from element.features.steered import SteeredImage
from scipy.special import expit

import element


@pytest.fixture(scope="module")
def canvas(phantom):
    return element.Model.bundled().prepare(phantom[0]).canvas


def test_compiled_stages_equal_plain_matrix_products(canvas):
    image, belief = SteeredImage(canvas.image, canvas.support), None
    for stage in element.Model.bundled().stages:
        pixels = learned.open_pixels(image, canvas.inside, belief)
        values = learned.sample(stage.taps, image, pixels).astype(float)
        for layer in stage.layers[:-1]:
            values = np.maximum(layer[0] + values @ layer[1:], 0)
        expected = expit(stage.layers[-1][0] + values @ stage.layers[-1][1:])[:, 0]
        belief = np.zeros_like(canvas.image)
        learned.apply_stage(stage, image, pixels, belief)
        np.testing.assert_allclose(belief.ravel()[pixels], expected, atol=1e-4)
        assert expected.min() < 0.1 < 0.9 < expected.max()


def test_the_cascade_does_not_depend_on_how_pixels_are_shared_out(canvas, monkeypatch):
    results = []
    for chunk in (10**9, 1001):
        monkeypatch.setattr(learned, "_CHUNK", chunk)
        results.append(np.empty((3, *canvas.image.shape), np.float32))
        image = SteeredImage(canvas.image, canvas.support)
        learned.run_cascade(element.Model.bundled().stages, image, canvas.inside, results[-1])
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("degrees", range(0, 360, 25))
def test_taps_turn_with_the_vessel(degrees):
    rows, columns = np.indices((90, 90)) - 45
    across = columns * np.cos(np.radians(degrees)) + rows * np.sin(np.radians(degrees))
    depth = np.exp(-(across**2) / 18).astype(np.float32)
    image = SteeredImage(steered.MID_GREY - steered.CONTRAST * depth, np.ones_like(depth))
    pixels = np.flatnonzero((np.abs(np.abs(across) - 3) < 0.3) & (np.hypot(rows, columns) < 20))
    taps = np.array([[steered.SHARP, *tap] for tap in ((0, 0), (0, 6), (3, 0), (-6, 0))])
    here, along, centre, outside = learned.sample(taps, image, pixels).T
    np.testing.assert_allclose(along, here, atol=0.15)
    assert centre.min() > 0.95
    assert outside.max() < 0.05
