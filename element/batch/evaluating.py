"""The task of `element evaluate`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from element.batch.jobs import OK, Job, Row
from element.batch.segmenting import FOV
from element.files.pairing import frame_index
from element.files.stamps import read_stamp

if TYPE_CHECKING:
    import numpy as np

    from element.labels import Colour

TRUTH, IMAGE, REGION, PROBABILITY_MAP = "truth", "image", "region mask", "probability map"


@dataclass(frozen=True)
class EvaluateTask:
    """Score a mask against its truth, inside the field of view and the labelled pixels."""

    scribbles: "tuple[Colour, Colour] | None" = None
    picture_side: int = 0  # if set, each row gets what the report shows

    def prepare(self) -> None:
        """There is nothing to load."""

    def run(self, job: Job, n_threads: int) -> list[Row]:
        from element.arrays import check_same_size
        from element.files.reading import read_image, read_label, read_vessel_mask
        from element.scores import score

        mask = read_vessel_mask(job.source)
        truth = read_label(
            str(job.companion(TRUTH)), region=job.companion(REGION), scribbles=self.scribbles
        )
        region, image = _field_of_view(job, truth.vessel)
        probability = None
        if path := job.companion(PROBABILITY_MAP):
            probability = read_image(path)
        for name, array in ((TRUTH, truth.vessel), (FOV, region), (PROBABILITY_MAP, probability)):
            if array is not None:
                check_same_size(name, array, "mask", mask)

        where = "whole image" if region is None else "field of view"
        if truth.known is not None:
            region = truth.known if region is None else region & truth.known
            where = f"labelled part of the {where}"
        scores = score(mask, truth.vessel, region=region, probability=probability)
        made = (read_stamp(job.source) or {}).get("row", {})
        facts = {"region": where, "trained_on": made.get("trained_on"), "model": made.get("model")}
        if self.picture_side:
            from element.reports.evaluation import illustrate

            facts |= illustrate(mask, truth.vessel, region, probability, image, self.picture_side)
        return [{"status": OK, **facts, **scores._asdict()}]


def _field_of_view(job: Job, truth: "np.ndarray") -> "tuple[np.ndarray | None, np.ndarray | None]":
    """The field of view if there is one, and the image if it was found in that."""
    from element.files.reading import read_fov

    if path := job.companion(FOV):
        return read_fov(path), None
    if path := job.companion(IMAGE):
        from element.files.alignment import read_labelled_image
        from element.fov import find_fov

        image = read_labelled_image(path, truth, frame_index(job.source))
        return find_fov(image), image
    return None, None
