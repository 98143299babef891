"""`element demo`: segment a sample photograph."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")
    ] = Path("element-demo"),
) -> None:
    """Segment a sample photograph with the bundled model.

    The photograph is scikit-image's `retina` (CC0), which is installed with it.
    """
    from importlib.resources import as_file, files

    from element.batch.jobs import Job
    from element.batch.segmenting import SegmentTask
    from element.cli.segment import segment_all
    from element.files.stamps import MASK, OVERLAY

    task = SegmentTask(output.absolute(), endings=(MASK, OVERLAY))
    with as_file(files("skimage") / "data" / "retina.jpg") as photograph:
        segment_all(task, [Job(str(photograph), "retina")], output)
    print(f"Mask: {output / f'retina{MASK}'}\nOverlay: {output / f'retina{OVERLAY}'}")
