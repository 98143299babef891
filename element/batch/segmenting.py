"""The task of `element segment`. The parent process only describes it, so imports come late."""

import threading
import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from element import __version__
from element.batch.jobs import FLAGGED, OK, Job, Row, failure_row, skipped
from element.batch.outputs import Outputs
from element.errors import InputError
from element.files.stamps import MASK, OVERLAY, PROBABILITY

if TYPE_CHECKING:
    import numpy as np

    from element.files.pages import Page
    from element.model import Model, Segmentation

TABLE_NAME = "element-segment.csv"
COLUMNS = (
    *("file", "frame", "status", "message", "mask"),
    *("fov_area_px", "pixel_width_um", "pixel_height_um", "polarity", "vessel_width_px"),
    *("vessel_density", "components", "trained_on", "reused", "seconds", "model", "version"),
)
FOV, SEEDS = "field-of-view mask", "seed mask"

_loading = threading.Lock()


@dataclass(frozen=True)
class SegmentTask:
    """Write the mask, and on request more, of each frame of an image."""

    folder: Path
    model_path: Path | None = None
    endings: tuple[str, ...] = (MASK,)
    options: dict[str, Any] = field(default_factory=dict)  # for Model.segment
    thumbnail_side: int = 0  # if set, each row gets a picture for the contact sheet
    # A cluster's workers outlive a run, and the model file may have been replaced since.
    run_id: int = field(default_factory=time.time_ns)

    def prepare(self) -> str | None:
        # A value out of range should stop the run, not fail each image in turn.
        overrides = {name: self.options.get(name) for name in ("threshold", "min_area_fraction")}
        given: dict[str, Any] = {k: value for k, value in overrides.items() if value is not None}
        replace(self._model().settings, **given)
        return compiling_notice()

    def run(self, job: Job, n_threads: int) -> list[Row]:
        from element.files.reading import open_pages

        started = time.perf_counter()
        fingerprint = self._model().fingerprint
        outputs = Outputs(
            self.folder, job, (fingerprint, self.options), (MASK, PROBABILITY, OVERLAY)
        )
        rows = []
        with open_pages(job.source) as pages:
            for number, page in enumerate(pages, 1):
                frame = number if len(pages) > 1 else None
                try:
                    row = self._run_frame(job, page, frame, outputs, n_threads)
                except Exception as error:
                    row = failure_row(error)
                now = time.perf_counter()
                rows.append({**row, "frame": frame, "seconds": round(now - started, 3)})
                started = now
        return rows or [skipped("a DICOM file without an image")]

    def _model(self) -> "Model":
        with _loading:
            return _load_model(self.model_path, self.run_id)

    def _run_frame(
        self, job: Job, page: "Page", frame: int | None, outputs: Outputs, n_threads: int
    ) -> Row:
        import numpy as np

        from element.arrays import as_image, is_two_valued
        from element.files.reading import read_fov, read_mask, read_page
        from element.overlay import draw_overlay

        if earlier := outputs.reusable(self.endings, frame):
            kept = {**earlier, "mask": outputs.name(MASK, frame), "reused": True}
            if self.thumbnail_side:
                mask = read_mask(self.folder / kept["mask"])
                kept["picture"] = self._thumbnail(as_image(read_page(page)), mask)
            return kept
        image = as_image(read_page(page))
        if is_two_valued(image):
            return skipped("it has only two values, like a label or a mask")

        options = dict(self.options)
        for y, x in options.get("seeds") or ():
            # The library's own message speaks of (row, column).
            if not (0 <= y < image.shape[0] and 0 <= x < image.shape[1]):
                raise InputError(f"the seed point {x},{y} (X,Y) lies outside the image")
        for option, role, read in (("fov", FOV, read_fov), ("seeds", SEEDS, read_mask)):
            if path := job.companion(role):
                options[option] = read(path)
        model = self._model()
        result = model.segment(image, **options, n_jobs=n_threads)

        height_um, width_um = page.pixel_size_um or (None, None)
        row = {
            **_summarise(result),
            "pixel_width_um": width_um,
            "pixel_height_um": height_um,
            "trained_on": bool(model.was_trained_on(image)),
            "model": model.fingerprint,
            "version": __version__,
        }
        images: dict[str, np.ndarray] = {}
        if PROBABILITY in self.endings:
            images[PROBABILITY] = np.rint(result.probability * 65535).astype(np.uint16)
        if OVERLAY in self.endings:
            images[OVERLAY] = draw_overlay(image, result.mask)
        outputs.write({**images, MASK: result.mask}, row, frame)
        if self.thumbnail_side:
            row["picture"] = self._thumbnail(image, result.mask)
        return {**row, "mask": outputs.name(MASK, frame), "reused": False}

    def _thumbnail(self, image: "np.ndarray", mask: "np.ndarray") -> str:
        from element.overlay import draw_overlay
        from element.reports.pictures import backdrop, embed

        return embed(draw_overlay(backdrop(image), mask), self.thumbnail_side)


def compiling_notice() -> str | None:
    """A line that says why the very first run is slow."""
    from element.compilation import is_compiled

    return None if is_compiled() else "Compiling for this machine, which only the first run needs."


@lru_cache(maxsize=1)
def _load_model(path: Path | None, run_id: int) -> "Model":
    from element.model import Model

    return Model.bundled() if path is None else Model.load(path)


def _summarise(result: "Segmentation") -> Row:
    import cv2
    import numpy as np

    fov_area = int(np.count_nonzero(result.fov))
    return {
        "status": FLAGGED if result.flags else OK,
        "message": "; ".join(result.flags),
        "fov_area_px": fov_area,
        "polarity": result.polarity,
        "vessel_width_px": round(float(result.vessel_width), 2),
        "vessel_density": int(np.count_nonzero(result.mask)) / fov_area,
        "components": cv2.connectedComponents(result.mask.view(np.uint8), connectivity=8)[0] - 1,
    }
