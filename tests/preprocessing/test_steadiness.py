"""The same eye gives the same measures, however its picture is moved or resized."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import element
from element.preprocessing import ridges
from element.preprocessing.retina import inspect_image
from element.preprocessing.scale import working_zoom
from harness.datasets import find_dataset
from sections.steadiness import MOVES


def segment(image):
    return element.Model.bundled().segment(image, n_jobs=1)


def measures(image, factor=1):
    result = segment(image)
    found = element.measure(result.mask, fov=result.fov, pixel_size_um=1 / factor)
    return [found.density, found.mean_calibre, found.total_length]


def resized(image, factor):
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)


@pytest.fixture(scope="module")
def eye():
    """Large enough to be shrunk for the filters, in a noisy border."""
    image = resized(element.make_phantom(seed=2)[0], 1.9)
    return np.maximum(image, np.random.default_rng(0).integers(5, 10, image.shape, np.uint8))


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_moving_the_frame_moves_the_mask(eye, move):
    assert element.dice(segment(move(eye)).mask, move(segment(eye).mask)) > 0.97
    assert measures(move(eye)) == pytest.approx(measures(eye), rel=0.02)


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_the_width_does_not_depend_on_the_pixel_grid(eye, move):
    patch = eye[90:-90, 90:-90, 1]
    width = inspect_image(patch).vessel_width
    assert inspect_image(move(patch)).vessel_width == pytest.approx(width, rel=0.015)


@pytest.mark.parametrize("fineness", [1, 1.5, 2.5])
def test_the_measures_follow_a_resize(eye, fineness):
    """The middle size straddles the one from which edges are read at half size."""
    image = resized(eye, fineness)
    before = measures(image)
    for factor in (0.8, 0.95, 1.1, 1.25):
        assert measures(resized(image, factor), factor) == pytest.approx(before, rel=0.04)


def test_an_angiogram_is_worked_on_like_a_photograph_unless_capillaries_fill_it():
    grey = 255 - element.make_phantom(seed=1)[0][50:-50, 50:-50, 1]
    grey = cv2.normalize(grey, None, 10, 200, cv2.NORM_MINMAX).astype(np.float32)
    bed = cv2.GaussianBlur(np.random.default_rng(0).normal(size=grey.shape), (0, 0), 1.2)
    images = (255 - grey, "dark"), (grey, "bright"), (grey * np.exp(2 * bed), "bright")
    dark, plain, filled = (
        working_zoom(inspect_image(image, None, polarity, 4), 5.5, None)
        for image, polarity in images
    )
    assert dark == plain > 1.3 * filled


def test_the_working_scale_has_no_large_steps():
    retina = inspect_image(element.make_phantom((128, 128))[0])
    widths = np.geomspace(3, 30, 600)
    zooms = [working_zoom(replace(retina, vessel_width=width), 5, None) for width in widths]
    steps = -np.diff(np.log(zooms))
    assert ((steps >= 0) & (steps < 0.025)).all()
    assert np.mean(steps == 0) > 0.7  # so that a hair's difference in the width changes nothing


def test_skipping_the_fine_levels_of_a_large_image_is_no_step(eye, monkeypatch):
    large = resized(eye, 2)
    width = inspect_image(large).vessel_width
    monkeypatch.setattr(ridges, "_FIRST_PIXELS", 10_000)
    assert inspect_image(large).vessel_width == pytest.approx(width, rel=0.03)


def test_a_seam_between_pictures_is_no_vessel():
    image, label = (part[50:-50, 50:-50] for part in element.make_phantom(seed=3))
    image = (image[..., 1] * np.linspace(0.6, 1.5, 156)).astype(np.uint8)
    mask = segment(np.tile(image, (1, 2))).mask
    off_vessels = cv2.dilate(np.tile(label, (1, 2)).view(np.uint8), np.ones((9, 9))) == 0
    assert np.count_nonzero((mask & off_vessels)[:, 146:166]) < 10


@pytest.mark.parametrize("rows", [1, 2])
def test_a_dark_last_row_is_no_vessel(eye, rows):
    patch = eye[100:-100, 100:-100].copy()
    clean = segment(patch).mask
    patch[-rows:] = 0.7 * patch[-rows:]
    assert np.count_nonzero(segment(patch).mask[-4:] & ~clean[-4:]) < 40
    assert clean[-1].any()  # a vessel that leaves the frame is drawn to its end


def test_a_row_less_leaves_an_infra_red_image_as_it_was(data):
    image = find_dataset(data, "RAVIR").development[0].read_image()
    assert measures(image[1:, 1:]) == pytest.approx(measures(image), rel=0.02)
