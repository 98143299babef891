"""The tasks of `element clean`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from element.batch.evaluating import PROBABILITY_MAP, TRUTH
from element.batch.history import SIZES, inherited
from element.batch.jobs import OK, Job, Row
from element.batch.outputs import Outputs
from element.errors import InputError
from element.files.stamps import CLEANED

if TYPE_CHECKING:
    import numpy as np

COLUMNS = (
    *("file", "image", "frame", "status", "message", "mask", *SIZES, "min_area_fraction"),
    *("components_before", "components", "vessel_area_before_px", "added_px", "removed_px"),
    *("removed_fraction", "reused"),
)


@dataclass(frozen=True)
class _MaskTask:
    """What comes before cleaning: a threshold if the inputs are probability maps, and bridges."""

    threshold: float | None
    reconnect: bool

    def prepare(self) -> None:
        """There is nothing to load."""

    def _masks(self, job: Job) -> "tuple[np.ndarray, np.ndarray, np.ndarray | None]":
        """The mask as it was given, the same when it is ready to clean, and its field of view."""
        from element.batch.surroundings import read_surroundings
        from element.files.reading import read_probability

        probability = None
        if self.threshold is not None:
            probability = read_probability(job.source)
            mask = probability > self.threshold
        else:
            mask = _read_mask(job.source)
            if path := job.companion(PROBABILITY_MAP):
                probability = read_probability(path)
        fov, image, _ = read_surroundings(job, mask)
        if not self.reconnect:
            return mask, mask, fov
        from element.reconnection import reconnect

        return mask, reconnect(mask, probability=probability, image=image, fov=fov), fov


@dataclass(frozen=True)
class FitTask(_MaskTask):
    """Find what dropping each component of a mask does to its Dice."""

    def run(self, job: Job, n_threads: int) -> list[Row]:
        from element.cleaning import sweep
        from element.files.reading import read_label

        _, mask, fov = self._masks(job)
        truth = read_label(str(job.companion(TRUTH))).vessel
        return [{"status": OK, "sweep": sweep(mask, truth, fov)}]


@dataclass(frozen=True)
class CleanTask(_MaskTask):
    """Write a mask without its small components."""

    folder: Path
    min_area_fraction: float

    def run(self, job: Job, n_threads: int) -> list[Row]:
        import cv2
        import numpy as np

        from element.cleaning import clean

        facts = inherited(job)
        settings = self.threshold, self.reconnect, self.min_area_fraction, facts
        outputs = Outputs(self.folder, job, settings, [CLEANED])
        if earlier := outputs.reusable([CLEANED]):
            return [{**earlier, "mask": outputs.name(CLEANED), "reused": True}]
        given, joined, _ = self._masks(job)
        cleaned = clean(joined, self.min_area_fraction)
        area, added, removed = (
            int(np.count_nonzero(part)) for part in (given, cleaned & ~given, given & ~cleaned)
        )
        before, after = (cv2.connectedComponents(m.view(np.uint8))[0] - 1 for m in (given, cleaned))
        row = {
            **facts,
            "min_area_fraction": self.min_area_fraction,
            "components_before": before,
            "components": after,
            "vessel_area_before_px": area,
            "added_px": added,
            "removed_px": removed,
            "removed_fraction": removed / max(area, 1),
        }
        outputs.write({CLEANED: cleaned}, row)
        return [{**row, "mask": outputs.name(CLEANED), "reused": False}]


def _read_mask(path: str) -> "np.ndarray":
    from element.files.reading import read_vessel_mask

    try:
        return read_vessel_mask(path)
    except InputError as error:
        if "probability map" not in str(error):
            raise
        raise InputError(
            "it has many shades, where a mask has two: for a probability map, give --threshold"
        ) from None
