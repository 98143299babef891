"""What the scores and the ranking become when connectivity is read from the test label.

This is not segmentation: the classifier is shown part of the answer. It serves only to explain
the paper's figures, and nothing in the package can do it.
"""

from dataclasses import dataclass

import numpy as np

import element
from element.features import diffusion, frangi, gradient, hessian, laplacian, morphology, window
from element.features.connectivity import BINARY
from element.features.steered import MARGIN
from element.preprocessing.working_image import UNPADDED
from element.training.states import record_growth, states_beside
from harness.datasets import Sample
from harness.markup import section, table
from harness.scoring import assess, mean_scores, run_trials
from harness.study import Recipe, Study
from paper.audit import HEADINGS as AUDIT_HEADINGS
from paper.audit import inspect_method, summarise
from paper.tables import HEADINGS, PRINTED, SCORES

LEAKED = "connectivity from the label (not a segmentation result)"
FAMILIES = {"connectivity": BINARY} | {
    family.__name__.rpartition(".")[2]: tuple(family.FEATURES)
    for family in (hessian, frangi, laplacian, window, diffusion, morphology, gradient)
}
_AUDITED = ("DRIVE", "STARE", "IOSTAR", "RC-SLO")  # those with published masks
_RANKED_PIXELS = 20_000


@dataclass(frozen=True)
class Leaked:
    """A `paper` model that classifies each pixel, knowing which of its neighbours are vessel."""

    recipe: Recipe

    def fit(self, study: Study) -> None:
        self.recipe.fit(study)

    def predict(self, study: Study, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        model = study.model(self.recipe)
        prepared, truth = _prepare(model, sample)
        pixels, states = _states_from_label(prepared, truth)
        padded = np.zeros(truth.shape, np.float32)
        padded.flat[pixels] = model.forest.predict_proba(states)[:, 1]
        probability = np.zeros(prepared.retina.fov.shape, np.float32)
        probability[prepared.retina.window] = padded[UNPADDED]
        probability = prepared.turn.back.apply(probability)
        return probability > model.settings.threshold, probability


def _prepare(model: element.Model, sample: Sample) -> tuple[element.PreparedImage, np.ndarray]:
    """The features, and the label on their grid; `paper` does not resample."""
    prepared = model.prepare(sample.read_image())
    return prepared, np.pad(
        prepared.turn.apply(sample.read_truth())[prepared.retina.window], MARGIN
    )


def _states_from_label(
    prepared: element.PreparedImage, truth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel of the field of view, and what the classifier sees there."""
    pixels = np.flatnonzero(prepared.working.inside)
    return pixels, states_beside(truth, prepared.working, prepared.maps, pixels, prepared.settings)


def importances(study: Study, recipe: Recipe, sample: Sample) -> dict[str, list[float]]:
    """The Dice that each family's shuffling loses: in real growth, and with the label's help."""
    model, random = study.model(recipe), np.random.default_rng(0)
    prepared, truth = _prepare(model, sample)
    grown = record_growth(prepared.working, prepared.maps, model.forest, model.settings)[1:]

    def dice(states: np.ndarray, answers: np.ndarray) -> float:
        found = model.forest.predict_proba(states)[:, 1] > model.settings.threshold
        return element.dice(found[None], answers[None])

    losses: dict[str, list[float]] = {family: [] for family in FAMILIES}
    for pixels, states in (grown, _states_from_label(prepared, truth)):
        drawn = random.permutation(len(pixels))[:_RANKED_PIXELS]
        states, answers = states[drawn], truth.flat[pixels[drawn]]
        intact = dice(states, answers)
        for family, names in FAMILIES.items():
            columns = [model.feature_names.index(name) for name in names]
            shuffled = states.copy()
            shuffled[:, columns] = random.permutation(states[:, columns])
            losses[family].append(intact - dice(shuffled, answers))
    return losses


def leak(study: Study) -> str:
    datasets = study.present(*_AUDITED)
    recipes = {dataset: Recipe(dataset.training, "paper") for dataset in datasets}
    trials = {
        (dataset.name, name): (method, dataset.test)
        for dataset, recipe in recipes.items()
        for name, method in (("real growth", recipe), (LEAKED, Leaked(recipe)))
    }
    results = run_trials(study, assess, trials.values())
    scores: list[list] = []
    for (name, method), trial in trials.items():
        scores.append([name, method, *mean_scores((one.whole for one in results[trial]), SCORES)])
        if method == LEAKED:
            scores.append([name, "as printed in the paper", *PRINTED[name][1]])

    blocks = [table(("Set", "`paper` preset with", *HEADINGS), scores)]
    for dataset in datasets[:1]:
        (found,) = run_trials(study, inspect_method, [trials[dataset.name, LEAKED]]).values()
        losses = study.map(importances, [(recipes[dataset], one) for one in dataset.test[:5]])
        means = {family: np.mean([one[family] for one in losses], axis=0) for family in losses[0]}
        ranks = (-np.array(list(means.values()))).argsort(axis=0).argsort(axis=0) + 1
        rows = [
            [family, *(f"{place} ({loss:.3f})" for place, loss in zip(places, pair, strict=True))]
            for (family, pair), places in zip(means.items(), ranks, strict=True)
        ]
        blocks += [
            "The audit, repeated on these masks:",
            table(("Set", "Masks", *AUDIT_HEADINGS), [[dataset.name, LEAKED, *summarise(found)]]),
            f"The rank of each family of features on {len(losses)} {dataset.name} images, and in "
            "brackets the Dice lost among the classified pixels when it is shuffled. In the "
            "paper's Table IX, connectivity always ranks first.",
            table(("Family", "real growth", LEAKED), rows),
        ]
    return section(
        "Connectivity read from the label",
        "**Not a segmentation result.** The same forest classifies every pixel of the FOV, but its "
        "two connectivity features come from the test image's label, as in the authors' released "
        "feature extractor. Scores are over the whole image, like the paper's.",
        *blocks,
    )
