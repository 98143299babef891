"""Six sequences of erosions, then dilations (ELEMENT, section III-A2f)."""

import cv2
import numpy as np

from .feature import Feature

CROSS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.uint8)
DISC = (np.hypot(*(np.mgrid[:10, :10] - 4.5)) <= 5).astype(np.uint8)


def _morphology(footprint: np.ndarray, erosions: int, dilations: int) -> Feature:
    # The disc has no central pixel: mirrored anchors make the two half-pixel shifts cancel.
    centre, mirrored = len(footprint) // 2, (len(footprint) - 1) // 2

    def compute(image: np.ndarray) -> np.ndarray:
        eroded = cv2.erode(image, footprint, anchor=(centre, centre), iterations=erosions)
        return cv2.dilate(eroded, footprint, anchor=(mirrored, mirrored), iterations=dilations)

    return Feature(compute, centre * (erosions + dilations))


FEATURES = {
    f"morphology_{name}_{erosions}_{dilations}": _morphology(footprint, erosions, dilations)
    for name, footprint in (("cross", CROSS), ("disc", DISC))
    for erosions, dilations in ((1, 1), (3, 1), (1, 3))
}
