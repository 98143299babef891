"""Look for dark vessels in an angiogram: veins that the dye has not reached."""

import numpy as np

from element.features.steered import MARGIN
from element.preprocessing.retina import RetinalImage
from element.preprocessing.scale import resample, to_image_size
from element.preprocessing.working_image import UNPADDED, WorkingImage, make_working_image
from element.quality.phase import stands_out
from element.runtime.threads import ParallelMap
from element.segmentation.feature_maps import feature_maps
from element.segmentation.growth import grow_vessels
from element.segmentation.parts import FittedParts
from element.segmentation.seeds import find_seeds

_ZOOM = 0.67  # of the working scale: such veins are wider and fainter than the arteries that set it
_BAND_PIXELS = 500_000


def find_dark_vessels(
    parts: FittedParts,
    retina: RetinalImage,
    zoom: float,
    shape: tuple[int, ...],
    parallel_map: ParallelMap,
) -> np.ndarray:
    """Their mask, for a working image of this `zoom` and unpadded `shape`."""
    working = make_working_image(retina, _ZOOM * zoom, parts.settings.normalise)
    negative = working._replace(image=255 - working.image)
    if parts.stages:  # faint veins would lose the seeds to the arteries' banks
        found = feature_maps(negative, parts.stages, (), parallel_map)[-1][UNPADDED]
    else:
        found = _grow_in_bands(parts, negative, parallel_map)
    found *= stands_out(resample(retina.grey, _ZOOM * zoom))
    return to_image_size(found, shape) > parts.settings.threshold


def _grow_in_bands(
    parts: FittedParts, whole: WorkingImage, parallel_map: ParallelMap
) -> np.ndarray:
    """The probabilities. A second whole set of the bank's maps would add much to the memory."""
    rows, bands = max(256, _BAND_PIXELS // whole.image.shape[1] // 2 * 2), []
    for top in range(0, len(whole.image) - 2 * MARGIN, rows):
        image, inside = (part[top : top + rows + 2 * MARGIN] for part in whole[:2])
        support = whole.support[top // 2 :][: len(image) // 2]
        band, settings = WorkingImage(image, inside, support, whole.diagonal), parts.settings
        maps = feature_maps(band, (), parts.bank, parallel_map)
        given = band, maps, find_seeds(band, settings, parallel_map), parts.forest, settings
        bands.append(grow_vessels(*given, parallel_map=parallel_map).probability[UNPADDED])
    return np.concatenate(bands).clip(0)
