"""Check the training images and their labels."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from element.errors import InputError
from element.inputs.checks import check_same_size
from element.inputs.images import as_image, is_two_valued
from element.inputs.labels import Label, as_label
from element.model.model import digest
from element.preprocessing.retina import RetinalImage, inspect_upright
from element.training.label_check import check_match

_ENOUGH_VESSEL = 0.005  # of the field of view, for a labelled region to stand alone
_HELD_PIXELS = 10_000_000  # of all the images that stay in memory: about 300 MB with their maps


@dataclass(frozen=True, eq=False)
class Example:
    """One checked pair. `strokes` remembers what `read_strokes` made of it, by base model."""

    image: np.ndarray
    retina: RetinalImage
    label: Label
    digest: str
    strokes: dict[object, Any] = field(default_factory=dict)

    @property
    def known(self) -> np.ndarray:
        """The labelled pixels inside the field of view."""
        return self.retina.fov if self.label.known is None else self.retina.fov & self.label.known

    @cached_property
    def is_scribbled(self) -> bool:
        """Whether the label is too sparse to show, by itself, where vessels end."""
        vessel, known = self.label.vessel, self.label.known
        if known is None:
            return False
        if np.count_nonzero(vessel) < _ENOUGH_VESSEL * np.count_nonzero(self.retina.fov):
            return True
        border = cv2.dilate(vessel.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~vessel
        return bool(known[border].mean() <= 0.5)


@dataclass
class Examples:
    """Holds the first few pairs and reads the rest anew on each pass, which bounds the memory."""

    images: Sequence[ArrayLike]
    labels: Sequence[ArrayLike | Label]
    fovs: Sequence[ArrayLike | None] | None
    regions: Sequence[ArrayLike | None] | None
    polarity: str
    vessel_width: float | None
    _matched: set[int] = field(default_factory=set, init=False)
    _held: dict[int, Example] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        check_lists(self.images, self.labels, fovs=self.fovs, regions=self.regions)

    def skip_label_checks(self) -> None:
        """For parts of labels that have been checked whole."""
        self._matched = set(range(len(self)))

    @property
    def are_held(self) -> bool:
        """Whether all of them have been read, and are few enough to stay in memory."""
        return len(self._held) == len(self)

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[Example]:
        for index in range(len(self)):
            try:
                yield self._held.get(index) or self._read(index)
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
        turn, _, upright = inspect_upright(image, fov, self.polarity, self.vessel_width)
        retina = upright.turned(turn.back)
        example = Example(image, retina, label, digest(image))
        for name, pixels in (("vessel", label.vessel), ("background", ~label.vessel)):
            if not (pixels & example.known).any():
                raise InputError(f"the label has no {name} inside the field of view")
        if index not in self._matched:
            check_match(retina, label, example.is_scribbled)
            self._matched.add(index)
        total = sum(one.retina.fov.size for one in (example, *self._held.values()))
        if len(self) == 1 or total <= _HELD_PIXELS:
            self._held[index] = example
        return example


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
