"""Whether masks have the experts' widths and lengths, and what growth adds to the filters."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

import element
from element.morphology.thinning import thin
from element.preprocessing.scale import to_image_size
from element.preprocessing.working_image import UNPADDED
from element.scores.agreement import cl_dice
from element.training import train
from harness.datasets import PAPER_SETS, Dataset, Sample, find_files
from harness.markup import section, table
from harness.scoring import icc
from harness.study import BUNDLED, Recipe, Study

SETS = (*PAPER_SETS, "HRF", "ORVS", "RAVIR")
MEASURES = {
    "density_fraction_of_fov": "Density",
    "total_length_px": "Total length, px",
    "mean_calibre_px": "Mean calibre, px",
    "median_calibre_px": "Median calibre, px",
    "tortuosity_arc_over_chord": "Arc over chord",
    "curvature_rad_per_px": "Curvature, rad/px",
    "fractal_dimension": "Fractal dimension",
    "junction_count": "Junctions",
    "end_point_count": "End points",
    "component_count": "Components",
}
REDRAWINGS = {
    "as drawn": lambda label: label,
    "a pixel thinner on each side": lambda label: ndimage.binary_erosion(label) | thin(label),
    "a pixel thicker on each side": ndimage.binary_dilation,
}
_FILTER_THRESHOLDS = (0.2, 0.3, 0.4, 0.5)


class Outcome(NamedTuple):
    """One mask against its label."""

    dice: float
    cl_dice: float
    row: dict[str, float]


def outcome(study: Study, recipe: Recipe, sample: Sample) -> Outcome:
    fov = sample.read_fov()
    mask, truth = study.mask(recipe, sample) & fov, sample.read_truth() & fov
    row = element.measure(mask, fov=fov).row()
    return Outcome(element.dice(mask, truth), cl_dice(mask, truth), row)


def observer_row(study: Study, sample: Sample, is_second: bool) -> dict[str, float]:
    path = sample.second_observer if is_second else sample.truth
    return element.measure(element.read_mask(path), fov=sample.read_fov()).row()


def filter_cl_dice(study: Study, recipe: Recipe, sample: Sample) -> list[float]:
    """Of the last learned filter alone, cleaned, at each of `_FILTER_THRESHOLDS`."""
    model, fov = study.model(recipe), sample.read_fov()
    prepared, truth = model.prepare(sample.read_image(), n_jobs=1), sample.read_truth() & fov
    retina, evidence = prepared.retina, prepared.maps[len(model.stages) - 1][UNPADDED]
    evidence = to_image_size(evidence, retina.grey.shape)
    turned = (retina.in_frame(evidence > cut) & retina.fov for cut in _FILTER_THRESHOLDS)
    masks = map(prepared.turn.back.apply, turned)
    fraction = model.settings.min_area_fraction
    return [cl_dice(element.clean(mask, fraction) & fov, truth) for mask in masks]


def _trained(dataset: Dataset) -> Recipe:
    """The bundled model has seen HRF, so that set is learned from scratch."""
    return Recipe(dataset.training, from_scratch=dataset.name == "HRF")


def _outcomes(study: Study, recipe: Recipe, dataset: Dataset) -> list[Outcome]:
    return study.map(outcome, [(recipe, sample) for sample in dataset.test])


def _observer(study: Study, dataset: Dataset, is_second: bool = False) -> list[dict[str, float]]:
    return study.map(observer_row, [(sample, is_second) for sample in dataset.test])


def _column(rows: list[dict[str, float]], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], float)


def widths(study: Study) -> str:
    datasets = study.present(*SETS)
    study.train_all(map(_trained, datasets))
    rows = []
    for dataset in datasets:
        truth = _observer(study, dataset)
        for name, recipe in (("trained", _trained(dataset)), ("bundled", BUNDLED)):
            dices, cl_dices, found = zip(*_outcomes(study, recipe, dataset), strict=True)
            biases = (
                f"{_column(list(found), key).mean() / _column(truth, key).mean() - 1:+.0%}"
                for key in ("mean_calibre_px", "total_length_px", "density_fraction_of_fov")
            )
            alone = None
            if recipe.training:
                jobs = [(recipe, sample) for sample in dataset.test]
                alone = float(np.mean(study.map(filter_cl_dice, jobs), axis=0).max())
            pieces = f"{_column(list(found), 'component_count').mean():.1f}"
            title = f"{dataset.name}, {name}" + " from scratch" * recipe.from_scratch
            scores = float(np.mean(dices)), float(np.mean(cl_dices))
            rows.append([title, *biases, *scores, alone, min(dices), pieces])
    headings = ("Calibre", "Length", "Density", "Dice", "clDice", "clDice of the filter alone")
    return section(
        "Widths and lengths",
        "Means over the test images. The first three columns are our masks' [measures]"
        "(measurements.md) against the expert's. The filter alone is the last learned filter, "
        "cleaned, at whichever threshold gives these images the best clDice. Its masks are too "
        "wide, which clDice rewards.",
        table(("", *headings, "Lowest Dice", "Pieces"), rows),
        "A model trained on one label, and its area on that very image against the label's:",
        _following(study),
        _choroid(study),
    )


def _following(study: Study) -> str:
    jobs = [
        (dataset.training[0], way)
        for dataset in study.present("ORVS", "DRIVE")
        for way in list(REDRAWINGS)[: None if dataset.name == "DRIVE" else 1]
    ]
    rows = [
        [f"{sample.image.name}, {way}", f"{ratio - 1:+.1%}"]
        for (sample, way), ratio in zip(jobs, study.map(own_area, jobs), strict=True)
    ]
    return table(("Label", "Area"), rows)


def own_area(study: Study, sample: Sample, way: str) -> float:
    image, label, fov = sample.read_image(), REDRAWINGS[way](sample.read_truth()), sample.read_fov()
    return train([image], [label]).segment(image).mask[fov].sum() / label[fov].sum()


def _choroid(study: Study) -> str:
    found = find_files(study.data, "awkward", r"(choroid-widefield(?:_label)?)")
    if len(found) < 2:
        return ""
    image, label = found["choroid-widefield"], found["choroid-widefield_label"]
    mask = study.model(BUNDLED).segment(element.read_image(image)).mask
    return (
        "On a widefield image full of choroidal vessels (AV-WIDE; a development image), the "
        f"bundled model has a Dice of {element.dice(mask, element.read_mask(label)):.3f}."
    )


def measures(study: Study) -> str:
    rows = []
    datasets = study.present("DRIVE", "CHASE_DB1", "HRF")
    study.train_all(map(_trained, datasets))
    for dataset in datasets:
        truth = _observer(study, dataset)
        others = [
            [one.row for one in _outcomes(study, recipe, dataset)]
            for recipe in (_trained(dataset), BUNDLED)
        ]
        has_second = all(sample.second_observer for sample in dataset.test)
        others.append(_observer(study, dataset, True) if has_second else [])
        for key, name in MEASURES.items():
            first = _column(truth, key)
            cells = (cell for found in others for cell in _agreement(_column(found, key), first))
            mean = f"{first.mean():.{0 if first.mean() >= 10 else 3}f}"
            rows.append([dataset.name, name, mean, *cells])
    who, what = ("Trained", "Bundled", "Second"), ("bias", "error", "ICC")
    headings = [f"{one}: {figure}" for one in who for figure in what]
    return section(
        "Agreement of the measures",
        "Each [measure](measurements.md) from our masks and from the second observer's, against "
        "the same measure from the first observer's, over the test images. HRF is trained from "
        "scratch. Bias is the mean difference and error the mean absolute difference, as shares of "
        "the first observer's mean. The ICC is two-way, of absolute agreement between single "
        "measures, so a bias lowers it.",
        table(("Set", "Measure", "First", *headings), rows) if rows else study.absent["DRIVE"],
    )


def _agreement(values: np.ndarray, truth: np.ndarray) -> list[str | None]:
    if not len(values) or np.isnan(values).any():
        return [None] * 3
    difference = (values - truth) / truth.mean()
    return [
        f"{difference.mean():+.1%}",
        f"{abs(difference).mean():.1%}",
        f"{icc(values, truth):.2f}",
    ]
