"""The distance to the background, whether it is searched for or read from a whole transform."""

import numpy as np
import pytest
from scipy import ndimage

from element.morphology.skeleton import radii


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("seed", range(3))
def test_radii_are_exact_for_vessels_and_for_blobs(seed, share):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random((150, 190)), 2)
    mask = np.pad(noise < np.quantile(noise, share), 1)
    expected = ndimage.distance_transform_edt(mask)[mask]
    rows, columns = map(np.ascontiguousarray, np.nonzero(mask))
    np.testing.assert_allclose(radii(mask, rows, columns), expected, rtol=1e-12)
