"""Regenerate the results page from a folder of public data sets.

python experiments/reproduce.py DATA
"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from study import Study

ROOT = Path(__file__).resolve().parents[1]

# In the order of the page. A section is a function from a Study to Markdown.
SECTIONS: dict[str, Callable[[Study], str]] = {}


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    section: Annotated[
        list[str] | None, typer.Option(help=f"Run only these: {', '.join(SECTIONS)}.")
    ] = None,
    quick: Annotated[bool, typer.Option(help="Score two development images of each set.")] = False,
    cache: Annotated[Path, typer.Option(help="Where to keep finished work.")] = ROOT / ".cache",
) -> None:
    """Run the experiments on the data sets in the folder DATA."""
    study = Study(data, cache, cache, quick)
    for name in section or SECTIONS:
        print(SECTIONS[name](study))


if __name__ == "__main__":
    typer.run(main)
