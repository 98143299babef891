"""`element segment`: write a vessel mask for each image."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from element.cli import options
from element.errors import InputError

if TYPE_CHECKING:
    from element.batch.jobs import Job
    from element.batch.segmenting import SegmentTask
    from element.files.folders import Found


def segment(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER", help="What to segment.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the masks.")
    ],
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A model from `element train`. [default: bundled]"),
    ] = None,
    probability: Annotated[
        bool, typer.Option("--probability", help="Also write a 16-bit probability map.")
    ] = False,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Also draw the mask over the image.")
    ] = False,
    report: options.Report = None,
    fov: Annotated[
        Path | None,
        typer.Option(
            metavar="MASKS",
            help="A field-of-view mask, or a folder of them. [default: found in each image]",
        ),
    ] = None,
    seeds: Annotated[
        Path | None,
        typer.Option(metavar="MASKS", help="Grow from this mask, or from a folder of them."),
    ] = None,
    seed_point: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y", help="Grow from this pixel; 0,0 is top left. Repeatable."),
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="The probability at which a pixel is vessel. [default: fitted in training]",
        ),
    ] = None,
    min_area_fraction: options.MinAreaFraction = None,
    polarity: options.VesselPolarity = options.Polarity.auto,
    vessel_width: options.VesselWidth = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a vessel mask for each image.

    Folders are read recursively and mirrored in DIR, with a table of the run. After an
    interruption, the same command carries on where it stopped.
    """
    from element.batch.segmenting import FOV, SEEDS, SegmentTask
    from element.files.folders import find_files
    from element.files.stamps import MASK, OVERLAY, PROBABILITY

    if seeds and seed_point:
        raise InputError("give --seeds or --seed-point, not both")
    task = SegmentTask(
        output.absolute(),
        model and model.absolute(),
        (MASK, *[PROBABILITY] * probability, *[OVERLAY] * overlay),
        {
            "seeds": [_row_and_column(point) for point in seed_point] if seed_point else None,
            "threshold": threshold,
            "min_area_fraction": min_area_fraction,
            "polarity": polarity.value,
            "vessel_width": vessel_width,
        },
    )
    files = find_files(images, include or (), exclude or ())
    batch = _plan(files, images, {FOV: fov, SEEDS: seeds})
    segment_all(task, batch, output, jobs, scheduler, report)


def _row_and_column(point: str) -> tuple[int, int]:
    try:
        x, y = map(int, point.split(","))
    except ValueError:
        raise InputError(f"--seed-point takes two whole numbers, X,Y, not {point!r}") from None
    return y, x


def _plan(files: "list[Found]", roots: list[Path], masks: dict[str, Path | None]) -> "list[Job]":
    from element.batch.jobs import Job, find_companions, output_stems, skipped
    from element.batch.segmenting import TABLE_NAME
    from element.files.formats import looks_like_image
    from element.files.pairing import Partners
    from element.files.stamps import is_own_output

    named = set(map(str, roots))
    images, others = [], []
    for file in files:
        if is_own_output(file.path) or file.name.endswith(TABLE_NAME):
            continue
        if file.path in named or looks_like_image(file.path):
            images.append(file)
        else:
            others.append(Job(file.path, rows=[skipped("not an image")]))
    if not images:
        raise InputError(f"{roots[0]}: no images to segment")
    partners = {role: Partners(root, of_drawings=True) for role, root in masks.items() if root}
    return [
        Job(file.path, stem, find_companions(file, partners))
        for file, stem in zip(images, output_stems(images), strict=True)
    ] + others


def segment_all(
    task: "SegmentTask",
    batch: "list[Job]",
    output: Path,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    report: Path | None = None,
) -> None:
    """Run the batch, write its table and any contact sheet, and sum it up."""
    from element.batch.jobs import FAILED, FLAGGED, OK, Row
    from element.batch.loop import run_batch
    from element.batch.segmenting import COLUMNS, TABLE_NAME
    from element.batch.table import write_table

    options.check_output_folder(output)
    table = output / TABLE_NAME
    marks: Counter[str] = Counter()
    with ExitStack() as stack:
        writers = []
        if report:
            from element.reports.contact_sheet import THUMBNAIL_SIDE, write_contact_sheet
            from element.reports.gallery import picture_side

            task = replace(task, thumbnail_side=picture_side(THUMBNAIL_SIDE, len(batch)))
            writers.append(stack.enter_context(write_contact_sheet(report)))
        writers.append(stack.enter_context(write_table(table, COLUMNS)))

        def on_row(row: Row) -> None:
            if not marks:  # an earlier run's table no longer describes the folder
                table.unlink(missing_ok=True)
            marks.update({mark: bool(row.get(mark)) for mark in ("reused", "trained_on")})
            for add_row in writers:
                add_row(row)

        statuses = run_batch(task, batch, on_row, n_jobs=n_jobs, scheduler=scheduler)

    n_masks = statuses[OK] + statuses[FLAGGED]
    remarks = {
        "kept from an earlier run": marks["reused"],
        "of a training image": marks["trained_on"],
        "flagged": statuses[FLAGGED],
        "failed": statuses[FAILED],
    }
    if n_masks:
        details = "".join(f", {count} {remark}" for remark, count in remarks.items() if count)
        print(f"{options.plural(n_masks, 'mask')} in {output}{details}. Table: {table}")
    if report:
        print(f"Report: {report}")
    if statuses[FAILED] or not n_masks:
        raise typer.Exit(1)
