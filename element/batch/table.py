"""Write a batch's rows as a CSV file that is safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from element.batch.jobs import Row
from element.files.atomic import open_atomically

_PATH_COLUMNS = ("file", "mask", "truth")
_FORMULA = re.compile(r"[\s=+\-@]")
_NUMBER = re.compile(r"\d+(e\d+)?", re.IGNORECASE)


@contextmanager
def write_table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Row], None]]:
    """Yield a function that adds a row. The table appears, whole, when the block ends well."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Nameless, so that a killed run leaves nothing. The BOM makes Excel read any script.
        spool = TemporaryFile(  # noqa: SIM115
            "w+", encoding="utf-8-sig", errors="backslashreplace", newline="", dir=path.parent
        )
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path.parent)) from None
    with spool:
        writer = csv.writer(spool)
        writer.writerow(columns)
        yield lambda row: writer.writerow(_cell(column, row.get(column)) for column in columns)
        spool.seek(0)
        with open_atomically(path) as file:
            while block := spool.buffer.read(2**16):
                file.write(block)


def _cell(column: str, value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, 6)
    if not isinstance(value, str):
        return value
    if column in _PATH_COLUMNS:
        # A name such as =1+1.png or 0012 stays text, and a valid path, after "./".
        is_text = Path(value).is_absolute() or re.search(r"\.[a-z]\w*$", value, re.IGNORECASE)
        return value if is_text and not _FORMULA.match(value) else f"./{value}"
    return f"'{value}" if _FORMULA.match(value) or _NUMBER.fullmatch(value) else value
