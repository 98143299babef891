"""A huge bank of features is kept in half precision."""

from pathlib import Path

import numpy as np

import element
from element.features import Feature, compute_features
from element.segmentation import feature_maps


def test_half_the_memory_gives_nearly_the_same_mask(phantom, monkeypatch):
    model = element.Model.load(Path(__file__).parents[1] / "models/format-2-classic.element")
    full = model.prepare(phantom[0])
    monkeypatch.setattr(feature_maps, "_MOST_IN_FULL", 1000)
    half = model.prepare(phantom[0])
    assert 2 * half.maps.nbytes == full.maps.nbytes
    assert element.dice(half.segment().mask, full.segment().mask) > 0.99
    assert element.Model.bundled().prepare(phantom[0]).maps.dtype == np.float32


def test_values_too_large_for_it_stay_finite():
    image, out = np.array([[-1e6, 3, 1e6]], np.float32), np.empty((1, 1, 3), np.float16)
    compute_features(image, [Feature(np.copy, 0)], out)
    assert out.ravel().tolist() == [-65504, 3, 65504]
