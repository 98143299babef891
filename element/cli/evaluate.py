"""`element evaluate`: score masks against labels."""

import sys
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from element.cli import options
from element.errors import InputError

if TYPE_CHECKING:
    from element.batch.jobs import Job
    from element.files.folders import Found
    from element.files.pairing import Partners


def evaluate(
    predictions: Annotated[Path, typer.Argument(metavar="PREDICTIONS", help="The masks to score.")],
    truths: Annotated[Path, typer.Argument(metavar="TRUTHS", help="Their labels.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="CSV", help="Also write a table.")
    ] = None,
    report: options.Report = None,
    fov: Annotated[
        Path | None,
        typer.Option(metavar="MASKS", help="Score inside this field-of-view mask, or these."),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(
            "--images", metavar="IMAGES", help="Score inside the field of view of these images."
        ),
    ] = None,
    truth_pattern: Annotated[
        str | None,
        typer.Option(metavar="GLOB", help="Take only these truths, such as '*_1stHO.png'."),
    ] = None,
    region: Annotated[
        Path | None,
        typer.Option(metavar="MASKS", help="White where the truths were labelled."),
    ] = None,
    scribbles: options.Scribbles = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Score masks against labels.

    PREDICTIONS and TRUTHS are two files, or folders whose files are paired by name. Without
    --fov or --images, the whole image is scored.
    """
    from element.batch.evaluating import IMAGE, REGION, TRUTH, EvaluateTask
    from element.batch.jobs import FAILED, SKIPPED, Row
    from element.batch.loop import run_batch
    from element.batch.segmenting import FOV
    from element.batch.table import write_table
    from element.cli.scoreboard import COLUMNS, SCORES, Scoreboard
    from element.files.folders import find_masks
    from element.files.pairing import Partners

    if fov and images:
        raise InputError("give --fov or --images, not both")
    task = EvaluateTask(options.parse_scribbles(scribbles))
    if output:
        options.check_output_file(output)
        if report and report.resolve() == output.resolve():
            raise InputError("-o and --report name the same file")
    masks = find_masks([predictions], include or (), exclude or ())
    labels = Partners(
        truths,
        of_drawings=True,
        one_for_all=predictions.is_file(),
        pattern=truth_pattern,
        option="--truth-pattern",
    )
    roots = {FOV: fov, IMAGE: images, REGION: region}
    others = {
        role: Partners(root, of_drawings=role != IMAGE) for role, root in roots.items() if root
    }
    batch = _plan(masks, labels, others)
    truth_of = {job.source: job.companion(TRUTH) for job in batch if job.rows is None}

    _check_order(*next(iter(truth_of.items())))
    scoreboard = Scoreboard(truth_of)
    unused = _mention_unused(labels, set(truth_of.values()))
    with ExitStack() as stack:
        page = None
        if report:
            from element.reports.evaluation import OVERLAY_SIDE, EvaluationReport
            from element.reports.gallery import picture_side

            task = replace(task, picture_side=picture_side(OVERLAY_SIDE, len(batch)))
            page = stack.enter_context(closing(EvaluationReport(report)))
        with write_table(output, COLUMNS) if output else nullcontext(lambda row: None) as add_row:

            def on_row(row: Row) -> None:
                row = {**row, "truth": truth_of.get(row["file"])}
                add_row(row)
                scoreboard.add(row)
                if page:
                    page.add(row)

            statuses = run_batch(
                task, batch, on_row, n_jobs=jobs, scheduler=scheduler, table=output or report
            )
            if scoreboard.n_averaged:
                add_row(scoreboard.mean())
        scoreboard.finish()
        if page:
            lost = [
                f"{statuses[s]} {s}, and not in the mean." for s in (FAILED, SKIPPED) if statuses[s]
            ]
            page.write(scoreboard.mean(), SCORES, [*scoreboard.remarks(), *lost, unused])
            print(f"Report: {report}")
    if unused:
        print(unused, file=sys.stderr)
    if statuses[FAILED]:
        raise typer.Exit(1)


def _plan(masks: "list[Found]", labels: "Partners", others: "dict[str, Partners]") -> "list[Job]":
    from element.batch.evaluating import PROBABILITY_MAP, TRUTH
    from element.batch.jobs import Job, find_companions, skipped
    from element.files.folders import mask_stem
    from element.files.stamps import PROBABILITY

    batch = []
    claims: dict[str, Found] = {}
    for mask in masks:
        truth = labels.find(mask)
        if truth is None:
            batch.append(Job(mask.path, rows=[skipped("no truth has a matching name")]))
            continue
        rival = claims.setdefault(truth, mask)
        if rival is not mask:
            raise InputError(
                f"{rival.name} and {mask.name} both pair with {truth}: choose the predictions "
                "with --include or --exclude"
            )
        companions = ((TRUTH, truth), *find_companions(mask, others))
        probability = mask_stem(mask.path) + PROBABILITY
        if Path(probability).is_file():
            companions += ((PROBABILITY_MAP, probability),)
        batch.append(Job(mask.path, companions=companions))
    if not claims:
        example = f" (it holds {labels.files[0].name})" if labels.files else ""
        raise InputError(
            f"no truth in {labels.root} has a name that matches {masks[0].name}{example}: "
            "name the truths' ending with --truth-pattern, such as '*_ending.png'"
        )
    return batch


def _check_order(prediction: str, truth: str | None) -> None:
    from element.files.stamps import is_own_output

    if truth and is_own_output(truth) and not is_own_output(prediction):
        print(
            f"Warning: the truth {truth} is a mask that this program made. The predictions come "
            "first, then the truths.",
            file=sys.stderr,
        )


def _mention_unused(labels: "Partners", used: set[str | None]) -> str:
    """An image that failed has no mask, and must not drop out of the mean unnoticed."""
    unused = labels.without_partner(used)
    more = f" and {len(unused) - 1} more" if len(unused) > 1 else ""
    return f"No prediction pairs with {unused[0].path}{more}." if unused else ""
