"""Check the training images and labels, and find the scale that they share."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from element.arrays import as_image, check_same_size, is_two_valued
from element.errors import InputError
from element.labels import Label, as_label
from element.model import digest
from element.scene import Camera, Scene, look_at
from element.settings import Settings
from element.training.matching import check_match


class Example(NamedTuple):
    """One checked pair."""

    image: np.ndarray
    scene: Scene
    label: Label
    digest: str


@dataclass
class Examples:
    """Reads its pairs anew on each pass, so that memory does not grow with their number."""

    images: Sequence[ArrayLike]
    labels: Sequence[ArrayLike | Label]
    fovs: Sequence[ArrayLike | None] | None
    regions: Sequence[ArrayLike | None] | None
    polarity: str
    vessel_width: float | None
    _matched: set[int] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        check_lists(self.images, self.labels, fovs=self.fovs, regions=self.regions)

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[Example]:
        for index in range(len(self)):
            try:
                yield self._read(index)
            except InputError as error:
                if len(self) == 1:
                    raise
                raise InputError(f"training image {index + 1}: {error}") from None

    def _read(self, index: int) -> Example:
        image = as_image(self.images[index])
        if is_two_valued(image):
            raise InputError("the image has only two colours: are it and its label swapped?")
        label = as_label(self.labels[index], None if self.regions is None else self.regions[index])
        check_same_size("label", label.vessel, "image", image)
        fov = None if self.fovs is None else self.fovs[index]
        scene = look_at(image, fov, self.polarity, self.vessel_width)
        known = scene.fov if label.known is None else scene.fov & label.known
        for name, pixels in (("vessel", label.vessel), ("background", ~label.vessel)):
            if not (pixels & known).any():
                raise InputError(f"the label has no {name} inside the field of view")
        if index not in self._matched:
            check_match(scene, label)
            self._matched.add(index)
        return Example(image, scene, label, digest(image))


def check_lists(images: Sequence, labels: Sequence, **others: Sequence | None) -> None:
    """Refuse anything but one label, and one of each of the others, for each image."""
    is_one_label = isinstance(labels, np.ndarray) and (labels.ndim < 3 or labels.shape[2] <= 4)
    if is_one_label or not (isinstance(images, Sized) and isinstance(labels, Sized)):
        raise InputError("pass lists, even of one: ([image], [label])")
    if not len(images):
        raise InputError("there must be at least one image and its label")
    for name, given in {"labels": labels, **others}.items():
        if given is not None and len(given) != len(images):
            raise InputError(f"there are {len(images)} images but {len(given)} {name}")


def shared_camera(scales: Sequence[Camera]) -> Camera | None:
    """The images' mean scale, unless they come from different cameras."""
    mean = Camera(*np.exp(np.log(scales).mean(axis=0)).tolist())
    return mean if all(mean.matches(scale) for scale in scales) else None


def working_width(camera: Camera) -> float:
    """A finer camera shows thinner vessels, which are worth some of its extra pixels."""
    usual = Settings.working_width
    return usual * min(max(camera.vessel_width / usual, 1), 4) ** 0.36
