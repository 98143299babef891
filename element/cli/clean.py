"""`element clean`: reconnect branches and drop small pieces, in masks from any tool."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from element.cli import options
from element.cli.masks import each_once, remarks, surroundings
from element.errors import InputError

if TYPE_CHECKING:
    from element.batch.cleaning import FitTask
    from element.batch.jobs import Job
    from element.files.folders import Found


def clean(
    masks: Annotated[list[Path], typer.Argument(metavar="MASK_OR_FOLDER", help="What to clean.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the masks.")
    ],
    min_area_fraction: Annotated[
        float | None,
        typer.Option(
            metavar="F",
            callback=options.check_fraction,
            help="Drop pieces under this fraction of the largest one's area; 0 keeps all. "
            "[default: 0.001, or 0.003 with --reconnect]",
        ),
    ] = None,
    fit: Annotated[
        Path | None,
        typer.Option(metavar="TRUTHS", help="Use the fraction with the best Dice on these labels."),
    ] = None,
    truth_pattern: Annotated[
        str | None, typer.Option(metavar="GLOB", help="Fit to these truths only.")
    ] = None,
    reconnect: Annotated[
        bool, typer.Option("--reconnect", help="First join detached branches to the tree.")
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            callback=options.check_fraction,
            help="The inputs are probability maps, with vessels above P, from 0 to 1.",
        ),
    ] = None,
    fov: Annotated[
        Path | None,
        typer.Option(metavar="MASKS", help="Reconnect and fit inside these field-of-view masks."),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(
            "--images", metavar="IMAGES", help="The masks' images, for bridges to follow."
        ),
    ] = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Drop small pieces from masks, and reconnect branches.

    Folders are read recursively and mirrored in DIR, with a table of the run. After an
    interruption, the same command carries on where it stopped.
    """
    from element.batch.cleaning import COLUMNS, CleanTask, FitTask
    from element.batch.history import CLEAN_TABLE, origins, with_history
    from element.batch.jobs import FAILED, FLAGGED, OK, Row
    from element.batch.loop import run_batch
    from element.batch.table import write_table
    from element.cleaning import GENTLE_FRACTION, STRAY_FRACTION

    if fit and min_area_fraction is not None:
        raise InputError("give --min-area-fraction or --fit, not both")
    if truth_pattern and not fit:
        raise InputError("--truth-pattern needs --fit")
    options.check_output_folder(output)
    include, exclude = include or [], exclude or []
    files = _find(masks, include, exclude, of_maps=threshold is not None)
    batch = _plan(files, fov, images, with_maps=reconnect and threshold is None)
    fraction, n_unfit = min_area_fraction, 0
    if fit:
        pairs = _with_truths(files, batch, fit, truth_pattern)
        fraction, n_unfit = _fit(FitTask(threshold, reconnect), pairs, jobs, scheduler)
    elif fraction is None:
        fraction = STRAY_FRACTION if reconnect else GENTLE_FRACTION
    task = CleanTask(threshold, reconnect, output.absolute(), fraction)
    batch = with_history(batch, masks, include, exclude)

    table, origin = output / CLEAN_TABLE, origins(batch)
    totals: Counter[str] = Counter()
    with write_table(table, COLUMNS) as add_row:

        def on_row(row: Row) -> None:
            if not totals:  # an earlier run's table no longer describes the folder
                table.unlink(missing_ok=True)
            totals.update({name: int(row.get(name, 0)) for name in _SUMMED})
            add_row(row | next(origin))

        statuses = run_batch(task, batch, on_row, n_jobs=jobs, scheduler=scheduler)

    if n_masks := statuses[OK] + statuses[FLAGGED]:
        area = max(totals["vessel_area_before_px"], 1)
        added = f" and added {totals['added_px'] / area:.2%}" * reconnect
        pieces = options.plural(totals["components_before"], "piece")
        print(
            f"Removed {totals['removed_px'] / area:.2%} of the vessel pixels{added}; "
            f"{totals['components']} of {pieces} left."
        )
        details = remarks(statuses, totals["reused"])
        print(f"{options.plural(n_masks, 'mask')} in {output}{details}. Table: {table}")
    if statuses[FAILED] or n_unfit:
        raise typer.Exit(1)


_SUMMED = (
    *("vessel_area_before_px", "removed_px", "added_px"),
    *("components_before", "components", "reused"),
)


def _find(
    roots: Sequence[Path], include: list[str], exclude: list[str], *, of_maps: bool
) -> "list[Found]":
    """Masks, or probability maps. Cleaned masks count only where there is nothing else."""
    from element.files.folders import find_files, find_masks
    from element.files.formats import looks_like_image
    from element.files.stamps import CLEANED, PROBABILITY, is_own_output

    found = []
    for root in roots:
        files = [f for f in find_files([root], include, exclude) if looks_like_image(f.path)]
        if not root.is_dir():
            found += find_files([root], include, exclude)
        elif of_maps:
            maps = [file for file in files if file.name.endswith(PROBABILITY)]
            found += maps or [file for file in files if not is_own_output(file.path)]
        else:
            has_others = not all(file.name.endswith(CLEANED) for file in files)
            found += find_masks([root], include, exclude + [f"*{CLEANED}"] * has_others)
    if not found:
        raise InputError(f"{roots[0]}: no {'probability maps' if of_maps else 'masks'} found")
    return each_once(found)


def _plan(
    files: "list[Found]", fov: Path | None, images: Path | None, *, with_maps: bool
) -> "list[Job]":
    from element.batch.evaluating import PROBABILITY_MAP
    from element.batch.jobs import Job, find_companions, output_stems
    from element.files.folders import mask_stem
    from element.files.stamps import PROBABILITY

    # eye_vessels.png gives eye_clean.png, unless another input would too.
    long = output_stems(files)
    short = [mask_stem(f"{stem}.png".replace(PROBABILITY, ".png")) for stem in long]
    claims = Counter(stem.casefold() for pair in zip(long, short, strict=True) for stem in {*pair})
    partners, batch = surroundings(fov, images), []
    for file, stem, shorter in zip(files, long, short, strict=True):
        companions = find_companions(file, partners)
        probability = mask_stem(file.path) + PROBABILITY
        if with_maps and Path(probability).is_file():
            companions += ((PROBABILITY_MAP, probability),)
        batch.append(
            Job(file.path, shorter if claims[shorter.casefold()] == 1 else stem, companions)
        )
    return batch


def _with_truths(
    files: "list[Found]", batch: "list[Job]", root: Path, pattern: str | None
) -> "list[Job]":
    from element.batch.evaluating import TRUTH
    from element.files.pairing import Partners
    from element.files.stamps import MASK, PROBABILITY

    truths = Partners(
        root,
        of_drawings=True,
        one_for_all=len(files) == 1,
        pattern=pattern,
        option="--truth-pattern",
    )
    pairs = [
        job._replace(companions=(*job.companions, (TRUTH, truth)))
        for file, job in zip(files, batch, strict=True)
        if (truth := truths.find(file._replace(name=file.name.replace(PROBABILITY, MASK))))
    ]
    if not pairs:
        raise InputError(f"no truth in {root} has a name that matches {files[0].name}")
    return pairs


def _fit(
    task: "FitTask", pairs: "list[Job]", n_jobs: int | None, scheduler: str | None
) -> tuple[float, int]:
    """The fraction with the best mean Dice, and how many pairs could not be used."""
    from element.batch.jobs import Row
    from element.batch.loop import run_batch
    from element.cleaning import best_fraction

    rows: list[Row] = []
    run_batch(task, pairs, rows.append, n_jobs=n_jobs, scheduler=scheduler)
    sweeps = [row["sweep"] for row in rows if "sweep" in row]
    fraction = best_fraction(sweeps)
    print(
        f"Best Dice on {options.plural(len(sweeps), 'label')}: --min-area-fraction {fraction:.6g}"
    )
    return fraction, len(rows) - len(sweeps)
