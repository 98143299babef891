"""A mirrored or turned copy of an image gets the very same result, mirrored or turned."""

from itertools import product

import numpy as np
import pytest

import element
from element.preprocessing.orientation import Turn, find_turn

TURNS = [Turn(*choices) for choices in product((False, True), repeat=3)]
IMAGE, LABEL = (part[:, 9:] for part in element.make_phantom(seed=4))


def by_numpy(turn, pixels):
    flipped = pixels[:: 1 - 2 * turn.flips_rows, :: 1 - 2 * turn.flips_columns]
    return flipped.swapaxes(0, 1) if turn.transposes else flipped


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("shape", [(7, 12), (7, 12, 3), (1, 5), (5, 1), (1, 4, 3)])
@pytest.mark.parametrize("kind", [bool, np.uint8, np.uint16, np.float32])
def test_a_turn_and_the_way_back(turn, shape, kind):
    pixels = np.random.default_rng(0).integers(0, 3, shape).astype(kind)
    turned = turn.apply(pixels)
    np.testing.assert_array_equal(turned, by_numpy(turn, pixels), strict=True)
    np.testing.assert_array_equal(turn.back.apply(turned), pixels, strict=True)
    window = np.s_[0:1, 0:1] if 1 in shape else np.s_[1:3, 4:11]
    np.testing.assert_array_equal(turned[turn.window(window, shape)], turn.apply(pixels[window]))


@pytest.mark.parametrize("seed", range(10))
def test_all_eight_copies_come_to_lie_alike(seed):
    random = np.random.default_rng(seed)
    image = random.integers(0, 256, random.integers(2, 400, 2), np.uint8)
    first, *others = (find_turn(copy).apply(copy) for copy in (t.apply(image) for t in TURNS))
    assert all(np.array_equal(first, other) for other in others)


def test_a_blank_image_is_left_as_it_is():
    assert find_turn(np.zeros((40, 50), np.uint8)) == Turn()


@pytest.mark.parametrize("turn", TURNS[1:])
def test_the_whole_result_turns_with_the_image(turn):
    model = element.Model.bundled()
    first, second = (model.segment(image) for image in (IMAGE, by_numpy(turn, IMAGE)))
    assert element.dice(first.mask, LABEL) > 0.7
    for name in ("mask", "probability", "fov"):
        np.testing.assert_array_equal(getattr(second, name), by_numpy(turn, getattr(first, name)))
    np.testing.assert_array_equal(element.find_fov(by_numpy(turn, IMAGE)), second.fov)
    assert (first.quality, first.vessel_width) == (second.quality, second.vessel_width)
    assert first.probability[first.mask].mean() > 10 * first.probability[~first.mask].mean()


@pytest.mark.parametrize("turn", TURNS)
def test_seeds_and_a_field_of_view_are_given_as_the_image_lies(turn):
    image, label = (by_numpy(turn, part) for part in (IMAGE, LABEL))
    fov = element.find_fov(image)
    fov[:, :70] = fov[:30] = False
    seed = np.argwhere(label & fov)[[200]]
    result = element.Model.bundled().segment(image, fov=fov, seeds=seed)
    np.testing.assert_array_equal(result.fov, fov)
    assert result.mask[*seed[0]]
    assert not (result.mask & ~fov).any()
