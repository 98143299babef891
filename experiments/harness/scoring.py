"""Score methods on images, side by side; and the methods that are not a plain model."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

import element
from element.preprocessing.scale import to_image_size
from element.preprocessing.working_image import UNPADDED
from element.scores.curves import trace_curves
from harness.baseline import Baseline
from harness.datasets import Sample
from harness.study import Method, Recipe, Study

T = TypeVar("T")
Trial = tuple[Method, tuple[Sample, ...]]


class Assessment(NamedTuple):
    """One mask's scores inside the field of view and over the whole image, and its curves."""

    inside: element.Scores
    whole: element.Scores
    curves: np.ndarray | None


def assess(study: Study, method: Method, sample: Sample) -> Assessment:
    mask, probability = method.predict(study, sample)
    truth, fov = sample.read_truth(), sample.read_fov()
    return Assessment(
        element.score(mask, truth, region=fov, probability=probability),
        element.score(mask, truth, probability=probability),
        None
        if probability is None
        else trace_curves(probability[truth & fov], probability[~truth & fov]),
    )


def dice(study: Study, method: Method, sample: Sample) -> float:
    """The Dice of `assess` inside the field of view, much sooner."""
    return element.dice(method.predict(study, sample)[0], sample.read_truth(), sample.read_fov())


def run_trials(
    study: Study, judge: Callable[[Study, Method, Sample], T], trials: Iterable[Trial]
) -> dict[Trial, list[T]]:
    """For each method and its images, what `judge` says of each image."""
    trials = list(dict.fromkeys(trials))
    study.train_all(method for method, _ in trials)
    jobs = [(method, sample) for method, samples in trials for sample in samples]
    results = iter(study.map(judge, jobs))
    return {trial: [next(results) for _ in trial[1]] for trial in trials}


def mean(values: Iterable[float]) -> float:
    """The mean of those that exist, or NaN."""
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan


def mean_scores(scores: Iterable[element.Scores], names: Sequence[str]) -> list[float]:
    scores = list(scores)
    return [mean(getattr(one, name) for one in scores) for name in names]


@dataclass(frozen=True)
class Uncleaned:
    """A model with cleaning switched off."""

    recipe: Recipe

    def fit(self, study: Study) -> None:
        self.recipe.fit(study)

    def predict(self, study: Study, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        result = study.model(self.recipe).segment(sample.read_image(), min_area_fraction=0)
        return result.mask, result.probability


@dataclass(frozen=True)
class LastPerceptron:
    """A model's last learned filter, thresholded and cleaned: no seeds, forest or growth."""

    recipe: Recipe

    def fit(self, study: Study) -> None:
        self.recipe.fit(study)

    def predict(self, study: Study, sample: Sample) -> tuple[np.ndarray, None]:
        model = study.model(self.recipe)
        prepared, settings = model.prepare(sample.read_image()), model.settings
        retina, probability = prepared.retina, prepared.maps[len(model.stages) - 1][UNPADDED]
        mask = retina.in_frame(to_image_size(probability, retina.grey.shape) > settings.threshold)
        mask = prepared.turn.back.apply(mask & retina.fov)
        return element.clean(mask, settings.min_area_fraction), None


@dataclass(frozen=True)
class TrainedBaseline:
    """The scikit-image baseline."""

    training: tuple[Sample, ...]

    def fit(self, study: Study) -> Baseline:
        return study.remember(_fit_baseline, self.training)

    def predict(self, study: Study, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        probability = self.fit(study).predict_proba(sample.read_image(), sample.read_fov())
        return probability > 0.5, probability


def _fit_baseline(study: Study, training: tuple[Sample, ...]) -> Baseline:
    files = ((one.read_image(), one.read_truth(), one.read_fov()) for one in training)
    return Baseline().fit(*zip(*files, strict=True))


@dataclass(frozen=True)
class SecondObserver:
    """The label that another person drew."""

    def fit(self, study: Study) -> None:
        """There is nothing to learn."""

    def predict(self, study: Study, sample: Sample) -> tuple[np.ndarray, None]:
        return element.read_label(str(sample.second_observer)).vessel, None


def observed(samples: Iterable[Sample]) -> Trial:
    """The second observer, on those of the images that have one."""
    return SecondObserver(), tuple(sample for sample in samples if sample.second_observer)


def icc(first: np.ndarray, second: np.ndarray) -> float:
    """The intraclass correlation of two raters: two-way, absolute agreement, single measures."""
    count, difference = len(first), first - second
    eyes, error = np.var(first + second, ddof=1) / 2, np.var(difference, ddof=1) / 2
    raters = count * difference.mean() ** 2 / 2
    return float((eyes - error) / (eyes + error + 2 * (raters - error) / count + 1e-30))
