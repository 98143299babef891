"""Whether a vessel is there, and where its edges are, are two questions."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import element
from element.features.profiles import edge_features
from element.morphology.thinning import thin
from element.training import train
from harness.datasets import find_dataset

REDRAWN = {
    "as drawn": lambda label: label,
    "thinner": lambda label: ndimage.binary_erosion(label) | thin(label),
    "thicker": ndimage.binary_dilation,
}


def own_area(image, label, **options):
    result = train([image], [label], **options).segment(image)
    return result.mask.sum() / label[result.fov].sum()


@pytest.mark.parametrize("way", REDRAWN)
def test_a_model_follows_its_labeller(way, quick):
    image, label = element.make_phantom(seed=0)
    assert own_area(image, REDRAWN[way](label), preset=quick) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("name", "way"), [("ORVS", "as drawn"), ("DRIVE", "thinner")])
def test_it_follows_a_real_one(data, name, way):
    sample = find_dataset(data, name).training[0]
    label = REDRAWN[way](sample.read_truth())
    assert own_area(sample.read_image(), label) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("model", ["trained", "classic"])
def test_the_edge_threshold_moves_the_widths_and_not_the_length(model, phantom, request):
    prepared = request.getfixturevalue(model).model_.prepare(phantom[0])
    wide, narrow = (element.measure(prepared.segment(edge_threshold=e).mask) for e in (0.2, 0.8))
    assert wide.mean_calibre > 1.1 * narrow.mean_calibre
    assert wide.total_length == pytest.approx(narrow.total_length, rel=0.05)


def test_the_threshold_moves_the_length_and_not_the_main_vessels():
    image, label = element.make_phantom((320, 320), seed=2)
    noise = np.random.default_rng(0).normal(0, 8, label.shape)
    image = ((image[..., 1] + noise).clip(1, 255) * image.any(axis=2)).astype(np.uint8)
    prepared = element.Model.bundled().prepare(image)
    loose, strict = (prepared.segment(threshold=t).mask for t in (0.15, 0.85))
    assert thin(loose).sum() > 1.05 * thin(strict).sum()
    main = ndimage.binary_dilation(ndimage.binary_erosion(label, iterations=2), iterations=3)
    assert loose[main].sum() == pytest.approx(strict[main].sum(), rel=0.03)


def test_the_faintest_vessel_is_drawn_unbroken_at_any_size(phantom):
    for factor in (0.8, 1, 3):
        image = cv2.resize(phantom[0], None, None, factor, factor, cv2.INTER_CUBIC)
        prepared = element.Model.bundled().prepare(image)
        usual, starved = (prepared.segment(edge_threshold=e).mask for e in (None, 0.999))
        before, after = element.measure(usual), element.measure(starved)
        assert after.components <= before.components + 1
        assert after.total_length == pytest.approx(before.total_length, rel=0.1)


def test_the_edge_features_are_those_of_a_slow_reference():
    random = np.random.default_rng(0)
    evidence, grey = random.random((60, 60), np.float32), random.random((50, 50), np.float32)
    rows, columns = random.integers(0, 50, (2, 200), np.uint32)
    places = (19.7 + 0.4 * np.arange(50)).astype(np.float32)
    at = places[rows] + places[columns] * 1j
    points = (at + random.normal(size=200) + random.normal(size=200) * 1j).astype(np.complex64)
    normals = np.exp(1j * random.uniform(0, 7, 200)).astype(np.complex64)
    traits, owners = random.random((200, 4), np.float32), np.arange(200, dtype=np.uint32)
    given = evidence, grey, np.column_stack([rows, columns, owners]), (places, places), points
    found = edge_features(*given, normals, traits, 2.5).T
    np.testing.assert_array_equal(found.T, edge_features(*given, -normals, traits, 2.5))

    def read(image, places, order):
        return ndimage.map_coordinates(
            image, [places.real, places.imag], order=order, mode="nearest"
        )

    outward = normals * np.sign(((at - points) / normals).real)
    np.testing.assert_allclose(found[1], read(evidence, at - 1.5 * outward, 1), atol=1e-4)
    ends = (rows + columns * 1j + 2.5 * outward * (1.6 + side) for side in (0.9j, -0.9j))
    level = sum(read(grey, places, 0) for places in ends) / 2
    np.testing.assert_allclose(found[7], (level - traits[:, 2]) * traits[:, 3], atol=1e-4)


def test_seeds_are_vessel_even_where_nothing_shows(phantom):
    image, label = phantom
    away = ndimage.distance_transform_edt(~label & image.any(axis=2))
    row, column = np.unravel_index(away.argmax(), away.shape)
    seeds = np.zeros_like(label)
    seeds[row - 2 : row + 3, column - 8 : column + 8] = True
    assert element.dice(element.Model.bundled().segment(image, seeds=seeds).mask, seeds) > 0.75


@pytest.mark.parametrize(("name", "row", "column"), [("12", 344, 78), ("16", 87, 373)])
def test_vessels_that_cross_twice_are_not_fused_into_a_wide_one(data, name, row, column):
    drawn = element.segment(element.read_image(data / f"DRIVE/test/images/{name}_test.tif"))
    expert = element.read_mask(data / f"DRIVE/test/1st_manual/{name}_manual1.gif")
    near = np.s_[row - 5 : row + 6, column - 5 : column + 6]
    ours, theirs = (ndimage.distance_transform_edt(mask)[near].max() for mask in (drawn, expert))
    assert ours < 1.3 * theirs
