"""Read the image and the field of view that go with a mask."""

from typing import NamedTuple

import numpy as np

from element.arrays import check_same_size
from element.batch.evaluating import IMAGE
from element.batch.jobs import Job
from element.batch.segmenting import FOV
from element.files.alignment import read_labelled_image
from element.files.pairing import frame_index
from element.files.reading import choose_page, open_pages, read_fov
from element.fov import find_fov


class Surroundings(NamedTuple):
    """What `--fov` or `--images` tells of a mask."""

    fov: np.ndarray | None = None
    image: np.ndarray | None = None
    pixel_size_um: tuple[float, float] | None = None


def read_surroundings(job: Job, mask: np.ndarray) -> Surroundings:
    """A field-of-view mask, where there is one, outranks the one found in the image."""
    fov = None
    if path := job.companion(FOV):
        fov = read_fov(path)
        check_same_size(FOV, fov, "mask", mask)
    if not (path := job.companion(IMAGE)):
        return Surroundings(fov)
    frame = frame_index(job.source)
    image = read_labelled_image(path, mask, frame)
    with open_pages(path) as pages:
        pixel_size = choose_page(pages, frame if len(pages) > 1 else None).pixel_size_um
    return Surroundings(find_fov(image) if fov is None else fov, image, pixel_size)
