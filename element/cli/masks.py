"""What the commands that take masks share."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from element.files.folders import Found
    from element.files.pairing import Partners


def each_once(files: "list[Found]") -> "list[Found]":
    """Without the repeats that come of naming a folder and a file in it."""
    return list({os.path.abspath(file.path): file for file in files}.values())  # noqa: PTH100


def surroundings(fov: Path | None, images: Path | None) -> "dict[str, Partners]":
    """The files of --fov and --images, by role."""
    from element.batch.evaluating import IMAGE
    from element.batch.segmenting import FOV
    from element.files.pairing import Partners

    roots = {FOV: fov, IMAGE: images}
    return {role: Partners(root, of_drawings=role == FOV) for role, root in roots.items() if root}


def remarks(statuses: Counter[str], n_reused: int = 0) -> str:
    """Such as ", 2 flagged, 1 failed"."""
    from element.batch.jobs import FAILED, FLAGGED

    counts = {"kept from an earlier run": n_reused} | {s: statuses[s] for s in (FLAGGED, FAILED)}
    return "".join(f", {count} {remark}" for remark, count in counts.items() if count)
