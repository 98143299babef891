"""Floors under the accuracy, so that no part of training or segmenting can rot unnoticed.

Each lies a little under the figure of one random seed, since another processor rounds
otherwise and so in effect draws another seed. Raise a floor when the pipeline improves.
"""

import cv2
import numpy as np
import pytest
from scipy import ndimage

import element
from element.scores.agreement import cl_dice
from element.training import train
from harness.datasets import find_dataset

WAYS = ("trained", "from scratch", "bundled")
# Mean (Dice, clDice) on up to five development images, for each of WAYS. Training from scratch is
# slow on large photographs, so HRF stands for them all.
FLOORS = {
    "DRIVE": ((0.765, 0.722), (0.753, 0.715), (0.755, 0.767)),
    "STARE": ((0.799, 0.837), (0.794, 0.826), (0.789, 0.839)),
    "CHASE_DB1": ((0.818, 0.791), None, (0.814, 0.813)),
    "IOSTAR": ((0.796, 0.846), (0.781, 0.830), (0.799, 0.852)),
    "RC-SLO": ((0.813, 0.880), (0.788, 0.855), (0.816, 0.881)),
    "HRF": ((0.749, 0.721), (0.749, 0.713), (0.793, 0.795)),
    "FIVES": ((0.818, 0.800), None, (0.835, 0.848)),
    "ORVS": ((0.710, 0.721), None, (0.660, 0.764)),
    "RAVIR": ((0.809, 0.779), (0.800, 0.770), (0.811, 0.789)),
    "ROSSA": ((0.855, 0.853), (0.853, 0.850), (0.838, 0.866)),
}
GENERATED_FLOORS = ((0.888, 0.903), (0.857, 0.844), (0.866, 0.931))
# A trained model's calibre and length lie within these shares of the expert's.
WIDTHS, TRUE_TO_THE_EXPERT = (0.12, 0.16), ("DRIVE", "STARE", "CHASE_DB1", "RC-SLO", "RAVIR")
# Dice alone, and on few sets, since these train slowly.
PRESET_FLOORS = {
    ("DRIVE", "classic"): 0.75,
    ("CHASE_DB1", "classic"): 0.77,
    ("DRIVE", "paper"): 0.69,
}


def make_model(way, images, labels, **options):
    if way == "bundled":
        return element.Model.bundled()
    return train(images, labels, from_scratch=way == "from scratch", **options)


def segmented(model, cases):
    return [(model.segment(image).mask & fov, truth & fov) for image, truth, fov in cases]


def mean_scores(pairs):
    return np.mean([(element.dice(*pair), cl_dice(*pair)) for pair in pairs], axis=0)


def width_biases(pairs):
    found = [[element.measure(mask) for mask in pair] for pair in pairs]
    ours, theirs = np.mean([[(m.mean_calibre, m.total_length) for m in two] for two in found], 0)
    return ours / theirs - 1


def real_masks(data, name, way, **options):
    dataset = find_dataset(data, name)
    images = [sample.read_image() for sample in dataset.training]
    labels = [sample.read_truth() for sample in dataset.training]
    cases = ((s.read_image(), s.read_truth(), s.read_fov()) for s in dataset.development[:5])
    return segmented(make_model(way, images, labels, **options), cases)


def diseased_phantom(seed):
    """With what the training image lacks: lesions, a central reflex, blur and noise."""
    image, label = element.make_phantom((320, 320), seed)
    random, fov = np.random.default_rng(seed), image.any(axis=2)
    light = np.ones(label.shape, np.float32)
    for _ in range(60):
        centre, axes = random.integers(20, 300, 2).tolist(), random.integers(2, 7, 2).tolist()
        shade = random.choice([0.8, 1.3])
        cv2.ellipse(light, centre, axes, random.uniform(0, 180), 0, 360, shade, -1)
    light[label] = 1
    light *= 1 + 0.2 * np.clip(ndimage.distance_transform_edt(label) - 2, 0, 1)
    green = ndimage.gaussian_filter(image[..., 1] * light, 0.8) + random.normal(0, 3, label.shape)
    return (green.clip(1, 255) * fov).astype(np.uint8), label, fov


def generated_scores(way, **options):
    image, label = element.make_phantom((320, 320), seed=0)
    model = make_model(way, [image], [label], **options)
    return mean_scores(segmented(model, map(diseased_phantom, range(1, 6))))


@pytest.mark.parametrize(
    ("name", "way"),
    [(name, way) for way in WAYS for name in FLOORS if FLOORS[name][WAYS.index(way)]],
)
def test_real_images(data, name, way):
    pairs = real_masks(data, name, way)
    scores = mean_scores(pairs)
    assert (scores >= FLOORS[name][WAYS.index(way)]).all(), scores
    if way == "trained" and name in TRUE_TO_THE_EXPERT:
        biases = width_biases(pairs)
        assert (abs(biases) < WIDTHS).all(), biases


@pytest.mark.parametrize(("name", "preset"), PRESET_FLOORS)
def test_the_other_presets(data, name, preset):
    scores = mean_scores(real_masks(data, name, "trained", preset=preset))
    assert scores[0] >= PRESET_FLOORS[name, preset], scores


@pytest.mark.parametrize(("way", "floors"), list(zip(WAYS, GENERATED_FLOORS, strict=True)))
def test_generated_images(way, floors):
    scores = generated_scores(way)
    assert (scores >= floors).all(), scores


def test_training_without_distortions_falls_through_the_floor():
    scores = generated_scores("from scratch", preset=element.Settings(views=0))
    assert (scores < GENERATED_FLOORS[WAYS.index("from scratch")]).any(), scores
