"""What every section works from: the data sets, and models and masks that are made only once."""

import hashlib
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import element.features
import joblib
import numpy as np
from datasets import LAYOUTS, Dataset, Sample, find_dataset

import element
from element.training import train

T = TypeVar("T")
_LIBRARIES = ("numba", "numpy", "opencv-python-headless", "scikit-image", "scikit-learn", "scipy")


class Recipe(NamedTuple):
    """How to come by a model, such as `Recipe(dataset.training, "paper")`."""

    training: tuple[Sample, ...]  # with none, the bundled model
    preset: str | element.Settings = "default"
    from_scratch: bool = False


BUNDLED = Recipe(())


class Study:
    """The data sets of one folder, and a cache that holds for this very code and data alone.

    Attributes
    ----------
    datasets : dict of str to Dataset
        Those that are present. In a quick run, `test` holds two development images.
    absent : dict of str to str
        For each of the others, a line on where to obtain it.
    figures : Path
        The folder of the page, where a section writes its figures.
    """

    def __init__(self, data: Path, cache: Path, figures: Path, quick: bool = False) -> None:
        self.data, self.figures, self.quick = data.resolve(), figures, quick
        self.datasets: dict[str, Dataset] = {}
        self.absent: dict[str, str] = {}
        for name in LAYOUTS:
            try:
                dataset = find_dataset(self.data, name)
                self.datasets[name] = dataset.for_quick_run() if quick else dataset
            except element.InputError as error:
                self.absent[name] = str(error)
        self.fingerprint = fingerprint(self.data)
        self.memory = joblib.Memory(cache / self.fingerprint, compress=1, verbose=0)

    def present(self, *names: str) -> list[Dataset]:
        """Those of the named data sets that are there."""
        return [self.datasets[name] for name in names if name in self.datasets]

    def remember(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(study, *arguments)`, from the cache if it has been called before."""
        return self.memory.cache(_call, ignore=["study"])(self, self.quick, function, arguments)

    def map(self, function: Callable[..., T], jobs: Iterable[tuple]) -> list[T]:
        """`remember(function, *job)` for each job, on all cores."""
        calls = (joblib.delayed(self.remember)(function, *job) for job in jobs)
        return joblib.Parallel(n_jobs=-1, batch_size=1)(calls)

    def model(self, recipe: Recipe) -> element.Model:
        """The trained model."""
        return self.remember(_train, recipe) if recipe.training else element.Model.bundled()

    def train_all(self, recipes: Iterable[Recipe]) -> None:
        """Train side by side, so that later jobs which share a model do not each train it."""
        self.map(_train, [(recipe,) for recipe in dict.fromkeys(recipes) if recipe.training])

    def mask(self, recipe: Recipe, sample: Sample, **options: Any) -> np.ndarray:
        """The model's mask of an image. The options are those of `Model.segment`."""
        return self.remember(_mask, recipe, sample, options)


def _call(study: Study, quick: bool, function: Callable[..., T], arguments: tuple) -> T:
    return function(study, *arguments)


def _train(study: Study, recipe: Recipe) -> element.Model:
    return train(
        [sample.read_image() for sample in recipe.training],
        [sample.read_truth() for sample in recipe.training],
        preset=recipe.preset,
        from_scratch=recipe.from_scratch,
    )


def _mask(study: Study, recipe: Recipe, sample: Sample, options: dict[str, Any]) -> np.ndarray:
    return study.model(recipe).segment(sample.read_image(), **options).mask


def fingerprint(data: Path) -> str:
    """A digest of all that decides a result: code, bundled model, libraries and data."""
    digest = hashlib.sha256(ascii([version(name) for name in _LIBRARIES]).encode())
    for module in (element.__file__, element.features.__file__, __file__):
        for path in sorted(Path(module).parent.rglob("*")):
            if path.suffix in (".py", ".element"):
                digest.update(path.name.encode() + path.read_bytes())
    # One folder at a time, since rglob does not follow a link to a data set.
    for path in sorted(path for folder in data.iterdir() for path in folder.rglob("*.*")):
        digest.update(ascii((path, path.stat().st_size, path.stat().st_mtime_ns)).encode())
    return digest.hexdigest()[:12]
