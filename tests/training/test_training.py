import itertools
import os
import signal
import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier

import element
from element import InputError, Segmenter, dice
from element.features import FEATURES, Feature, connectivity
from element.settings import PRESETS

IMAGE, LABEL = element.make_phantom(seed=0)


def test_one_label_is_enough(trained, phantom):
    assert trained.score([phantom[0]], [phantom[1]]) > 0.9


def test_training_from_scratch_ignores_the_bundled_model(quick, phantom, monkeypatch):
    monkeypatch.setattr(element.Model, "bundled", None)
    segmenter = Segmenter(quick, from_scratch=True).fit([IMAGE], [LABEL])
    assert dice(segmenter.predict(phantom[0]), phantom[1]) > 0.85


def test_a_tuned_model_outlives_the_bundled_one(trained, phantom, tmp_path, monkeypatch):
    expected = trained.predict(phantom[0])
    trained.save(tmp_path / "model")
    monkeypatch.setattr(element.Model, "bundled", None)
    np.testing.assert_array_equal(element.segment(phantom[0], tmp_path / "model"), expected)


def test_the_label_is_what_is_learned(trained, phantom):
    generous = clone(trained).fit([IMAGE], [ndimage.binary_dilation(LABEL)])
    assert generous.predict(phantom[0]).sum() > 1.15 * trained.predict(phantom[0]).sum()


def test_the_paper_preset_is_the_published_recipe(phantom):
    segmenter = Segmenter(replace(PRESETS["paper"], trees=5)).fit([IMAGE], [LABEL])
    model = segmenter.model_
    assert model.feature_names == (*FEATURES, *connectivity.BINARY)
    assert (model.settings.threshold, model.settings.min_area_fraction) == (0.5, 0.0103)
    mask = segmenter.predict(phantom[0], min_area_fraction=0)
    assert ndimage.label(mask, np.ones((3, 3)))[1] == 1
    assert dice(mask, phantom[1]) > 0.7


def test_the_seed_decides_the_model_and_threads_do_not(trained):
    def fingerprint(**options):
        return clone(trained).set_params(**options).fit([IMAGE], [LABEL]).model_.fingerprint

    assert fingerprint(n_jobs=1) == fingerprint(n_jobs=3) == trained.model_.fingerprint
    assert fingerprint(random_state=1) != trained.model_.fingerprint


def test_what_lies_outside_the_labelled_region_is_not_learned(trained, phantom):
    region = np.zeros_like(LABEL)
    region[:128] = True
    models = [
        clone(trained).fit([IMAGE], [element.Label(label)], regions=[region])
        for label in (LABEL & region, LABEL | ~region)
    ]
    assert models[0].model_.fingerprint == models[1].model_.fingerprint
    assert dice(models[0].predict(phantom[0]), phantom[1]) > 0.88


def test_images_of_several_cameras_train_together(trained, phantom):
    large = np.kron(IMAGE[..., 1], np.ones((3, 3))), np.kron(LABEL, np.ones((3, 3)))
    segmenter = clone(trained).fit([IMAGE, large[0]], [LABEL, large[1]])
    assert segmenter.model_.camera is None
    assert dice(segmenter.predict(phantom[0]), phantom[1]) > 0.88


def test_cleaning_can_be_set_or_switched_off(trained):
    segmenter = clone(trained).set_params(min_area_fraction=0).fit([IMAGE], [LABEL])
    assert segmenter.model_.settings.min_area_fraction == 0


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        ([], [], "at least one"),
        (IMAGE, LABEL, "pass lists"),
        ([IMAGE, IMAGE], [LABEL], "2 images but 1 labels"),
        ([IMAGE], [LABEL[:200]], "256×200"),
        ([IMAGE], [np.zeros_like(LABEL)], "no vessel"),
        ([LABEL], [IMAGE], "swapped"),
        ([IMAGE], [LABEL[:, ::-1]], "mirrored"),
        ([IMAGE], [LABEL & (np.arange(256) < 100)], "region"),
        (iter([IMAGE]), [LABEL], "pass lists"),
        ([IMAGE, IMAGE * np.nan], [LABEL, LABEL], "image 2.*NaN"),
    ],
)
def test_bad_training_input_is_named(images, labels, message):
    with pytest.raises(InputError, match=message):
        Segmenter().fit(images, labels)


def test_an_unknown_preset_and_an_unfitted_segmenter_are_refused():
    with pytest.raises(InputError, match="preset"):
        Segmenter("best").fit([IMAGE], [LABEL])
    with pytest.raises(NotFittedError):
        Segmenter().predict(IMAGE)


def test_drive_from_one_image_beats_the_second_observer(data):
    folder = data / "DRIVE"
    segmenter = Segmenter().fit(
        [element.read_image(folder / "training/images/21_training.tif")],
        [element.read_label(folder / "training/1st_manual/21_manual1.gif")],
    )
    scores = [
        dice(
            segmenter.predict(element.read_image(folder / f"test/images/{n:02}_test.tif")),
            element.read_mask(folder / f"test/1st_manual/{n:02}_manual1.gif"),
            element.read_mask(folder / f"test/mask/{n:02}_test_mask.gif"),
        )
        for n in range(1, 21)
    ]
    assert np.mean(scores) > 0.8


def test_only_the_early_angiogram_frames_are_flagged(data):
    model = element.Model.bundled()
    for path in sorted(data.glob("FA-unlabelled/*")):
        result = model.segment(element.read_image(path))
        assert result.polarity == "bright"
        # The clock on case 30 reads 17.7 s, and its veins are still dark.
        is_early = "arterial" in path.name or path.stem == "isfahan_case_30"
        assert any("early" in flag for flag in result.flags) == is_early, path.name


@pytest.mark.parametrize("turns", range(4))
def test_a_label_may_have_no_vessel_along_one_side(quick, phantom, turns):
    image = np.pad(IMAGE[50:-50, 50:-50], ((70, 0), (0, 0), (0, 0)))
    image[:70] = np.median(IMAGE[50], axis=0) + np.random.default_rng(0).normal(0, 2, (70, 156, 3))
    label = np.pad(LABEL[50:-50, 50:-50], ((70, 0), (0, 0)))
    segmenter = Segmenter(quick).fit([np.rot90(image, turns)], [np.rot90(label, turns)])
    assert dice(segmenter.predict(phantom[0]), phantom[1]) > 0.85


def test_a_feature_that_is_added_to_the_bank_is_used_with_all_the_others(monkeypatch, phantom):
    before = tuple(FEATURES)
    monkeypatch.setitem(FEATURES, "window_pixel", Feature(lambda image: image, 0))
    segmenter = Segmenter(replace(PRESETS["paper"], trees=5)).fit([IMAGE], [LABEL])
    assert segmenter.model_.bank == (*before, "window_pixel")
    assert dice(segmenter.predict(phantom[0]), phantom[1]) > 0.7


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_stops_a_perceptron_that_is_learning(quick, monkeypatch):
    """scikit-learn would swallow it, and a half-trained model would be saved."""
    step, steps = MLPClassifier._backprop, itertools.count()

    def interrupted_step(*arguments):
        if next(steps) == 5:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return step(*arguments)

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupted_step)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Segmenter(quick).fit([IMAGE], [LABEL])
    finally:
        signal.signal(signal.SIGINT, handler)
