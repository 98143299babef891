"""A trained model."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from element import model_file
from element.arrays import as_image
from element.features import FEATURES
from element.features.learned import Stage
from element.forest import Forest
from element.pipeline import feature_names
from element.prepared import PreparedImage
from element.scene import Camera, look_at
from element.segmentation import Segmentation
from element.settings import Settings
from element.threads import threads

if TYPE_CHECKING:
    from element.classifiers.fitting import FittedEstimator


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Everything that segmenting needs, as plain data. It does not import scikit-learn.

    Attributes
    ----------
    settings : Settings
    stages : tuple of Stage
        The learned filters.
    bank : tuple of str
        The grey-level features that the forest uses.
    forest : Forest or FittedEstimator
        The classifier. Only a model with a Forest can be saved.
    camera : Camera or None
        The scale of the training images, if they share one.
    training_images : tuple of str
        Their digests.
    """

    settings: Settings
    stages: tuple[Stage, ...]
    bank: tuple[str, ...]
    forest: "Forest | FittedEstimator"
    camera: Camera | None
    training_images: tuple[str, ...]

    def __post_init__(self) -> None:
        if not set(self.bank) <= FEATURES.keys() or len(set(self.bank)) < len(self.bank):
            raise ValueError("it names an unknown feature")
        if self.forest.n_features != len(self.feature_names):
            raise ValueError("its forest and its features do not match")
        if len(self.stages) != self.settings.filter_stages or any(
            stage.needs_belief for stage in self.stages[:1]
        ):
            raise ValueError("its filters are out of order")
        if self.camera and not all(0 < size < 1e6 for size in self.camera):
            raise ValueError("its camera has an impossible scale")

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The forest's columns, in order."""
        return feature_names(len(self.stages), self.bank, self.settings)

    def segment(
        self,
        image: ArrayLike,
        *,
        fov: ArrayLike | None = None,
        seeds: ArrayLike | None = None,
        polarity: str = "auto",
        vessel_width: float | None = None,
        threshold: float | None = None,
        min_area_fraction: float | None = None,
        n_jobs: int | None = None,
    ) -> Segmentation:
        """Find the vessels of one image.

        Parameters
        ----------
        image : (H, W) or (H, W, 3) array
        fov : (H, W) mask, optional
            The field of view; found automatically by default.
        seeds : (H, W) mask or (n, 2) array of (row, column), optional
            Pixels known to be vessel. Growth then starts from these alone.
        polarity : {"auto", "dark", "bright"}
            How the vessels look against the background.
        vessel_width : float, optional
            Of the main vessels, in pixels; estimated by default.
        threshold, min_area_fraction : float, optional
            Override the model's own. A fraction of 0 switches cleaning off.
        n_jobs : int, optional
            Threads; all cores by default. The result does not depend on it.
        """
        prepared = self.prepare(
            image, fov=fov, polarity=polarity, vessel_width=vessel_width, n_jobs=n_jobs
        )
        return prepared.segment(
            seeds=seeds, threshold=threshold, min_area_fraction=min_area_fraction, n_jobs=n_jobs
        )

    def prepare(
        self,
        image: ArrayLike,
        *,
        fov: ArrayLike | None = None,
        polarity: str = "auto",
        vessel_width: float | None = None,
        n_jobs: int | None = None,
    ) -> PreparedImage:
        """Compute an image's features, to grow from them many times. Options as in `segment`."""
        with threads(n_jobs) as spread:
            return PreparedImage(self, look_at(image, fov, polarity, vessel_width), spread)

    def was_trained_on(self, image: ArrayLike) -> bool:
        """Whether these very pixels were among the training images."""
        return bool(self.training_images) and digest(image) in self.training_images

    @cached_property
    def fingerprint(self) -> str:
        """A short digest of everything in the model."""
        return model_file.fingerprint(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file."""
        model_file.write(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a model file. No code in it is run."""
        return model_file.read(cls, path)

    @staticmethod
    @cache
    def bundled() -> "Model":
        """The model that ships with the package."""
        return Model.load(Path(__file__).with_name("bundled.element"))

    def __repr__(self) -> str:
        name = self.fingerprint if isinstance(self.forest, Forest) else "that cannot be saved"
        return f"<Model {name}>"


def digest(image: ArrayLike) -> str:
    """Recognise an image by its pixels, whatever file they came from."""
    return hashlib.sha256(as_image(image).data).hexdigest()[:16]
