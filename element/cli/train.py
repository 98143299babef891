"""`element train`: fit a model to labelled images."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from element.classifiers import SAVABLE, WHY_NOT_SAVED, ClassifierName
from element.cli import labelled, options
from element.errors import InputError


def train(
    files: labelled.Files,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    fov: labelled.Fovs = None,
    region: labelled.Regions = None,
    scribbles: options.Scribbles = None,
    preset: labelled.Preset = labelled.PresetName.default,
    classifier: Annotated[
        ClassifierName, typer.Option(metavar="NAME", help=f"One of {', '.join(SAVABLE)}.")
    ] = ClassifierName.random_forest,
    from_scratch: labelled.FromScratch = False,
    min_area_fraction: options.MinAreaFraction = None,
    polarity: options.VesselPolarity = options.Polarity.auto,
    vessel_width: options.VesselWidth = None,
    seed: labelled.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Train a model on one or more labelled images."""
    if classifier not in SAVABLE:
        raise InputError(f"{classifier} {WHY_NOT_SAVED}")
    options.check_output_file(output)
    images, labels, fovs = labelled.read_examples(files, fov, region, scribbles)

    from element import training
    from element.batch.segmenting import compiling_notice

    if notice := compiling_notice():
        print(notice, file=sys.stderr)
    model = training.train(
        images,
        labels,
        fovs=fovs,
        preset=preset.value,
        classifier=classifier.value,
        from_scratch=from_scratch,
        polarity=polarity.value,
        vessel_width=vessel_width,
        min_area_fraction=min_area_fraction,
        random_state=seed,
        n_jobs=jobs,
    )
    model.save(output)
    print(
        f"Trained on {options.plural(len(images), 'image')}: threshold "
        f"{model.settings.threshold:.2f}, minimum area fraction "
        f"{model.settings.min_area_fraction:.4f}. Model {model.fingerprint}: {output}"
    )
