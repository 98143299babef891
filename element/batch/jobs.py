"""What a batch is made of: a task, a job for each file, and the rows that come back."""

import errno
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from element.errors import InputError
from element.files.failures import describe
from element.files.folders import Found
from element.files.formats import strip_extension
from element.files.pairing import Partners

Row = dict[str, Any]
Companions = tuple[tuple[str, str | None], ...]  # each one's role, and its path if it was found
OK, FLAGGED, SKIPPED, FAILED = "ok", "flagged", "skipped", "failed"


class Job(NamedTuple):
    """One input file."""

    source: str
    stem: str = ""  # what its outputs' names begin with, below the output folder
    companions: Companions = ()  # the other files that it needs
    rows: list[Row] | None = None  # the result, if it is known without running the task
    facts: Row | None = None  # what an earlier command's table says of the source

    @property
    def inputs(self) -> list[str]:
        """The source and its companions."""
        return [self.source, *(path for _, path in self.companions if path)]

    def companion(self, role: str) -> str | None:
        """The path of the file in this role, or None if the user asked for none."""
        paths = dict(self.companions)
        if role in paths and paths[role] is None:
            raise InputError(f"no {role} has a matching name")
        return paths.get(role)

    def absolute(self) -> "Job":
        """The same job, for a worker that has another working directory."""
        return self._replace(
            source=str(Path(self.source).absolute()),
            companions=tuple(
                (role, path and str(Path(path).absolute())) for role, path in self.companions
            ),
        )


class Task(Protocol):
    """The work to do on each file. It is pickled with each job, so it holds only settings."""

    def prepare(self) -> str | None:
        """Load what all jobs need, and return any line to show. An error stops the batch."""

    def run(self, job: Job, n_threads: int) -> list[Row]:
        """Return a row, with a status, for each frame. An error fails this job alone."""


def failed(message: str) -> Row:
    return {"status": FAILED, "message": message}


def skipped(message: str) -> Row:
    return {"status": SKIPPED, "message": message}


def failure_row(error: Exception) -> Row:
    """Turn an error into a row, unless it would fail every later job too."""
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            raise error
        return failed(f"{error.filename}: {describe(error)}" if error.filename else describe(error))
    if isinstance(error, InputError | MemoryError):
        return failed(describe(error))
    return failed(f"internal error, {type(error).__name__}: {describe(error)}")


def find_companions(file: Found, partners: Mapping[str, Partners]) -> Companions:
    """Pair a file in each role. `Job.companion` complains of a missing one, if it is needed."""
    return tuple(
        (role, candidates.find(file, across_frames=True)) for role, candidates in partners.items()
    )


def output_stems(files: Sequence[Found]) -> list[str]:
    """Name each file's outputs after it, so that no two share a name on any file system."""
    names = [file.name for file in files]
    homes: dict[str, str] = {}
    folders = (os.path.dirname(file.path) for file in files)  # noqa: PTH120
    if any(
        homes.setdefault(_fold(strip_extension(name)), folder) != folder
        for name, folder in zip(names, folders, strict=True)
    ):
        # Namesakes from different folders: mirror enough of the path to tell them apart.
        paths = [os.path.abspath(file.path) for file in files]  # noqa: PTH100
        common = os.path.commonpath(paths)
        names = [os.path.relpath(path, common).replace(os.sep, "/") for path in paths]

    claims = Counter(_fold(strip_extension(name)) for name in names)
    # The frames of a.tif would be named as a_f001.png is.
    claims.update({frame[1] for key in claims if (frame := re.fullmatch(r"(.*)_f\d{3,}", key))})
    stems, taken = [], set()
    for name in names:
        stem = wanted = name if claims[_fold(strip_extension(name))] > 1 else strip_extension(name)
        number = 1
        while _fold(stem) in taken:
            number += 1
            stem = f"{wanted}~{number}"
        taken.add(_fold(stem))
        stems.append(stem)
    return stems


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
