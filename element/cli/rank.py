"""`element rank`: find out which features matter on labelled images."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from element.classifiers import ClassifierName
from element.cli import labelled, options
from element.errors import InputError

if TYPE_CHECKING:
    from element.ranking.results import Ranking


def rank(
    files: labelled.Files,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="HTML",
            help="The page to write. The CSV file goes beside it, under the same name.",
        ),
    ],
    export: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Also write the feature table, as .arff or .csv."),
    ] = None,
    fov: labelled.Fovs = None,
    region: labelled.Regions = None,
    scribbles: options.Scribbles = None,
    preset: labelled.Preset = labelled.PresetName.default,
    classifier: Annotated[
        ClassifierName, typer.Option(metavar="NAME", help=f"One of {', '.join(ClassifierName)}.")
    ] = ClassifierName.random_forest,
    from_scratch: labelled.FromScratch = False,
    polarity: options.VesselPolarity = options.Polarity.auto,
    vessel_width: options.VesselWidth = None,
    seed: labelled.Seed = 0,
    jobs: options.Jobs = None,
) -> None:
    """Rank the features, and their families, on one or more labelled images."""
    table = _check_outputs(output, export)
    images, labels, fovs = labelled.read_examples(files, fov, region, scribbles)

    from tqdm import tqdm

    from element import ranking
    from element.batch.segmenting import compiling_notice

    if notice := compiling_notice():
        print(notice, file=sys.stderr)
    result = ranking.rank(
        images,
        labels,
        fovs=fovs,
        preset=preset.value,
        classifier=classifier.value,
        from_scratch=from_scratch,
        polarity=polarity.value,
        vessel_width=vessel_width,
        random_state=seed,
        n_jobs=jobs,
        progress=partial(tqdm, unit="fold", leave=False, disable=None),
    )
    names = ", ".join(path.name for path in files[::2])
    result.write_html(output, f"Preset {preset}, classifier {classifier}, on {names}.")
    result.write_csv(table)
    if export:
        result.export(export)
    _print_families("Family", result)
    if result.with_learned_filters:
        _print_families("With learned filters", result.with_learned_filters)
    print(f"Scored on held-out {result.held_out}. Wrote {output}, {table}", end="")
    print(f", {export}" if export else "")


def _check_outputs(page: Path, export: Path | None) -> Path:
    """Refuse, before any work, what could not or should not be written. Returns the CSV's path."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: -o names the page to write, which ends in .html")
    table = page.with_suffix(".csv")
    for path in filter(None, (page, table, export)):
        options.check_output_file(path)

    from element.ranking.results import CSV_COLUMNS, check_export_name

    if export:
        check_export_name(export)
        if export.resolve() == table.resolve():
            raise InputError(f"{export}: the ranking goes there; give --export another name")
    # The user did not name this file, so only an earlier ranking may be replaced.
    if table.exists():
        with table.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline().strip() != ",".join(CSV_COLUMNS):
                raise InputError(
                    f"{table}: is not a ranking, and is not replaced; choose another -o"
                )
    return table


def _print_families(title: str, ranking: "Ranking") -> None:
    names = ("merit", "gain alone", "loss without", "loss shuffled")
    headings = "".join(f"{name:>16}" for name in names)
    print(f"{title:<21}{headings}{'ms':>7}")
    for row in ranking.families:
        estimates = (row.merit, row.gain_alone, row.loss_without, row.loss_shuffled)
        cells = "".join(f"{mean:>z8.3f} ± {error:.3f}" for mean, error in estimates)
        print(f"{row.name:<21}{cells}{row.cost_ms:>7.0f}")
    print()
