"""Train one fold's grower without the held-out labels, and record the states that it meets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

from element.classifiers.fitting import ClassifierChoice, fit_classifier
from element.errors import InputError
from element.features.learned import Stage
from element.growth import Growth
from element.labels import as_label
from element.model import Model
from element.pipeline import feature_maps
from element.ranking.plates import Plate
from element.scene import Camera
from element.settings import Settings
from element.threads import Spread
from element.training.examples import Examples
from element.training.filters import learn_filters
from element.training.growing import fit_to_growth, record_growth
from element.training.views import View, make_views

_TRAINING_STATES, _HELD_OUT_STATES = 6000, 15_000


class States(NamedTuple):
    """What the classifier saw at some pixels, and whether each is vessel."""

    samples: np.ndarray
    answers: np.ndarray


class Grown(NamedTuple):
    """The scores of a growth, over all that is held out."""

    average_precision: float
    dice: float


@dataclass(frozen=True, eq=False)
class Fold:
    """All that ranking needs of one fold."""

    training: States
    held_out: States
    reached: float  # the share of the held-out vessel pixels that growth came to
    grown: Grown
    grown_without_connectivity: Grown
    first_plate: tuple[Growth, np.ndarray, np.ndarray]  # as from record_growth

    def score(self, probability: np.ndarray) -> float:
        """The average precision for the held-out states. Vessels never reached count as missed."""
        return self.reached * float(average_precision_score(self.held_out.answers, probability))


def learn_fold_filters(
    examples: Examples,
    plates: Sequence[Plate],
    fold: int,
    settings: Settings,
    camera: Camera | None,
    base: Model | None,
    random: np.random.Generator,
    spread: Spread,
) -> tuple[Stage, ...]:
    """The learned filters, from labels with all that the fold holds out erased."""
    kept = [index for index, plate in enumerate(plates) if plate.trained_on(fold).any()]

    def pick(given: Sequence | None) -> list:
        return [None if given is None else given[index] for index in kept]

    rest = replace(
        examples,
        images=pick(examples.images),
        labels=list(map(as_label, pick(examples.labels), pick(examples.regions))),
        fovs=pick(examples.fovs),
        regions=[plates[index].training_region(fold) for index in kept],
    )
    views = make_views(rest, settings, camera, base, random, spread)
    return learn_filters(views, settings, base.stages if base else None, random, spread)


def check_fold(plates: Sequence[Plate], fold: int) -> None:
    """Refuse a label too small to be split."""
    for part in (Plate.trained_on, Plate.held_out):
        _check_enough(np.concatenate([plate.vessel[part(plate, fold)] for plate in plates]))


def record_fold(
    plates: Sequence[Plate],
    fold: int,
    stages: Sequence[Stage],
    settings: Settings,
    choice: ClassifierChoice,
    random: np.random.Generator,
    n_jobs: int,
    spread: Spread,
) -> Fold:
    """Grow once to record the states, and once more without connectivity."""
    taught = [plate.trained_on(fold) for plate in plates]
    views = {
        View(
            plate.canvas,
            (plate.vessel & region).astype(np.float32),
            region.astype(np.float32),
            list(feature_maps(plate.canvas, stages, (), spread)),
        ): plate
        for plate, region in zip(plates, taught, strict=True)
    }

    def maps_of(view: View) -> np.ndarray:
        return np.stack([*view.beliefs, *views[view].maps]) if stages else views[view].maps

    teachers = [view for view in views if view.weight.any()]
    grower, samples, answers = fit_to_growth(
        teachers, maps_of, settings, choice, random, n_jobs, spread
    )
    # The same lesson, with connectivity blank.
    samples[:, len(stages) + len(plates[0].maps) :] = 0
    blind = fit_classifier(choice, samples, answers, settings, int(random.integers(2**32)), n_jobs)

    def grow_twice(view: View) -> list[tuple[Growth, np.ndarray, np.ndarray]]:
        maps = maps_of(view)
        return [record_growth(view.canvas, maps, each, settings) for each in (grower, blind)]

    training, held_out, outcomes, first = [], [], [], None
    for view, region in zip(views, taught, strict=True):
        plate, (recorded, regrown) = views[view], grow_twice(view)
        growth, pixels, seen = recorded
        first = first or recorded
        # A seed that was taken on trust is never classified, so says nothing of any feature.
        trusted = growth.mask.copy()
        trusted.ravel()[pixels] = False
        scored = plate.held_out(fold) & ~trusted
        for states, where in ((training, region), (held_out, scored)):
            within = where.ravel()[pixels]
            states.append((seen[within], plate.vessel.ravel()[pixels[within]]))
        outcomes.append(
            [each[scored] for each in (plate.vessel, growth.probability, regrown[0].probability)]
        )
    assert first is not None
    vessel, probability, blind_probability = map(np.concatenate, zip(*outcomes, strict=True))
    return Fold(
        _sample(training, _TRAINING_STATES, random),
        _sample(held_out, _HELD_OUT_STATES, random),
        float(np.mean(probability[vessel] >= 0)),
        _score_growth(vessel, probability, settings.threshold),
        _score_growth(vessel, blind_probability, settings.threshold),
        first,
    )


def _sample(parts: list[tuple], count: int, random: np.random.Generator) -> States:
    samples, answers = map(np.concatenate, zip(*parts, strict=True))
    chosen = random.permutation(len(answers))[:count]
    _check_enough(answers[chosen], "growth came to too few labelled pixels")
    return States(samples[chosen], answers[chosen])


def _score_growth(vessel: np.ndarray, probability: np.ndarray, threshold: float) -> Grown:
    reached = probability >= 0
    share = np.mean(reached[vessel])
    precision = average_precision_score(vessel[reached], probability[reached]) if share else 0
    found = probability > np.float32(threshold)
    return Grown(
        float(share * precision), 2 * np.sum(found & vessel) / (found.sum() + vessel.sum())
    )


def _check_enough(answers: np.ndarray, cause: str = "too little is labelled") -> None:
    if min(answers.sum(), (~answers).sum()) < 10:
        raise InputError(
            f"{cause} to hold some out and rank on the rest: "
            "label more vessels, and the background beside them"
        )
