"""`element measure`: write a table of each mask's vessel measurements."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from element.cli import options
from element.cli.masks import each_once, remarks, surroundings
from element.errors import InputError


def measure(
    masks: Annotated[list[Path], typer.Argument(metavar="MASK_OR_FOLDER", help="What to measure.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="CSV", help="The table, with a row an image.")
    ],
    segments: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Also write a row for each vessel segment.")
    ] = None,
    fov: Annotated[
        Path | None,
        typer.Option(metavar="MASKS", help="Measure inside this field-of-view mask, or these."),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(
            "--images", metavar="IMAGES", help="Take the field of view and pixel size from these."
        ),
    ] = None,
    pixel_size_um: Annotated[
        float | None,
        typer.Option(metavar="X", help="The side of a pixel, to give lengths in micrometres."),
    ] = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure density, length, calibre, tortuosity and branching.

    Masks from `segment` or `clean` bring their field of view, pixel size and flags. For other
    masks, density is over the whole frame unless --fov or --images is given.
    """
    from element.batch.history import TABLES, origins, with_history
    from element.batch.jobs import FAILED, FLAGGED, OK, Job, Row, find_companions
    from element.batch.loop import run_batch
    from element.batch.measuring import COLUMNS, OPTIONAL_COLUMNS, SEGMENT_COLUMNS, MeasureTask
    from element.batch.table import write_table
    from element.files.folders import find_masks

    if pixel_size_um is not None and not 0 < pixel_size_um < math.inf:
        raise InputError(f"--pixel-size-um must be above 0, not {pixel_size_um:g}")
    for path in filter(None, (output, segments)):
        options.check_output_file(path)
        if path.name.lower() in TABLES:
            raise InputError(f"{path}: is the name of a run table; choose another")
    if segments and segments.resolve() == output.resolve():
        raise InputError("-o and --segments name the same file")
    partners = surroundings(fov, images)
    files = each_once(find_masks(masks, include or (), exclude or ()))
    batch = [Job(file.path, companions=find_companions(file, partners)) for file in files]
    batch = with_history(batch, masks, include or (), exclude or ())

    task, origin = MeasureTask(pixel_size_um, segments is not None), origins(batch)
    with ExitStack() as tables:
        add_row = tables.enter_context(write_table(output, COLUMNS, OPTIONAL_COLUMNS))
        if segments:
            add_segment = tables.enter_context(
                write_table(segments, SEGMENT_COLUMNS, OPTIONAL_COLUMNS)
            )

        def on_row(row: Row) -> None:
            row = row | next(origin)
            add_row(row)
            for segment in row.get("segments", ()):
                add_segment({name: row[name] for name in SEGMENT_COLUMNS[:4]} | segment)

        statuses = run_batch(task, batch, on_row, n_jobs=jobs, scheduler=scheduler, table=output)

    n_masks = options.plural(statuses[OK] + statuses[FLAGGED], "mask")
    print(f"Measured {n_masks}{remarks(statuses)}. Table: {output}")
    if statuses[FAILED]:
        raise typer.Exit(1)
