"""One image's way from array to the numbers of a study. docs/measurements.md defines each."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from element.anatomy.artery_vein import classify, kinds_of, vein_shares
from element.anatomy.disc import Disc
from element.anatomy.eye import Eye
from element.anatomy.landmarks import find_disc, find_fovea
from element.anatomy.overview import Overview
from element.anatomy.painting import paint_kinds, read_kinds
from element.anatomy.weights import AnatomyWeights
from element.api import Predictor, as_model
from element.inputs.artery_vein import ARTERY, VEIN, as_artery_vein
from element.inputs.checks import check_pixel_size, check_same_size
from element.inputs.images import as_image
from element.inputs.masks import as_mask
from element.inputs.vessel_masks import as_vessel_mask
from element.io.analysis_columns import EYE_COLUMNS, VESSEL_COLUMNS, with_units
from element.measurement import equivalents
from element.measurement.calibre import measure_calibres
from element.measurement.zones import ZoneMeasures
from element.model import Model
from element.runtime.threads import ParallelMap, threads, together
from element.segmentation.result import Segmentation


@dataclass(frozen=True, eq=False)
class Analysis:
    """The anatomy and the measures of one eye. A measure that does not exist is NaN.

    Attributes
    ----------
    mask : (H, W) ndarray of bool
        The vessels that were measured.
    artery_vein : (H, W) ndarray of uint8
        0 for background, 1 artery, 2 vein, 3 crossing and 4 undecided.
    disc : Disc or None
    fovea : (row, column) or None
    crae, crve : float
        In pixels.
    notes : tuple of str
        Why some measures are missing.
    segmentation : Segmentation
        The model's own result, with its quality and flags.
    measured : (n, 2, 2) ndarray
        The two ends, as (row, column), of each stretch that went into CRAE or CRVE.
    """

    mask: np.ndarray = field(repr=False)
    artery_vein: np.ndarray = field(repr=False)
    disc: Disc | None
    fovea: tuple[float, float] | None
    crae: float
    crve: float
    notes: tuple[str, ...]
    segmentation: Segmentation = field(repr=False)
    measured: np.ndarray = field(repr=False)
    pixel_size_um: float | None
    _counts: dict[str, float] = field(repr=False)
    _zones: ZoneMeasures = field(repr=False)
    _remeasure: Callable[[np.ndarray, np.ndarray | None], "Analysis"] = field(repr=False)

    @property
    def avr(self) -> float:
        """The ratio of CRAE to CRVE."""
        return self.crae / self.crve

    @property
    def eye(self) -> str | None:
        """Whether it is the "left" or the "right" eye, if the image is upright and not mirrored."""
        if not (self.disc and self.fovea):
            return None
        offset = self.disc.centre - complex(*self.fovea)
        if abs(offset.imag) < abs(offset.real):  # the image lies on its side
            return None
        return "right" if offset.imag > 0 else "left"

    def corrected(self, artery_vein: np.ndarray, disc: np.ndarray | None = None) -> "Analysis":
        """As `analyse` with this `mask`, these classes and this bool `disc`, but much sooner."""
        for name, given in (("artery/vein map", artery_vein), ("disc mask", disc)):
            if given is not None:
                check_same_size(name, given, "image", self.mask)
        return self._remeasure(artery_vein, disc)

    def row(self) -> dict[str, Any]:
        """Every measure, by its column in the table of `element analyse`."""
        row = {"crae_px": self.crae, "crve_px": self.crve, "avr": self.avr, "eye": self.eye}
        row |= self._counts | self._zones.row(self.disc)
        if disc := self.disc:
            row |= {"disc_row_px": disc.row, "disc_column_px": disc.column}
            row["disc_diameter_px"] = disc.diameter
        if self.fovea:
            row |= {"fovea_row_px": self.fovea[0], "fovea_column_px": self.fovea[1]}
            row["disc_to_fovea_px"] = abs(complex(*self.fovea) - disc.centre) if disc else math.nan
        return self._in_columns(row, EYE_COLUMNS)

    def vessel_rows(self) -> list[dict[str, Any]]:
        """One table row for each vessel, followed through its forks and crossings."""
        return [self._in_columns(row, VESSEL_COLUMNS) for row in self._zones.vessel_rows(self.disc)]

    def _in_columns(self, row: dict[str, Any], columns: list[str]) -> dict[str, Any]:
        row = with_units(row, self.disc.diameter if self.disc else None, self.pixel_size_um)
        return {name: row.get(name, math.nan) for name in columns}


def analyse(
    image: ArrayLike,
    model: Model | Predictor | str | os.PathLike[str] | None = None,
    *,
    pixel_size_um: float | None = None,
    mask: ArrayLike | None = None,
    artery_vein: ArrayLike | None = None,
    disc: ArrayLike | None = None,
    **options: Any,
) -> Analysis:
    """Find the vessels, the disc, the fovea, the arteries and the veins, and measure them.

    Parameters
    ----------
    image : (H, W) or (H, W, 3) array
    model : Model, fitted Segmenter or path, optional
        The bundled model by default.
    pixel_size_um : float, optional
        The side of one pixel. With it, the rows also have lengths in micrometres.
    mask, disc : (H, W) masks, optional
        Your own vessels or optic disc. An empty `disc` says that there is none.
    artery_vein : array, optional
        Your own map, in the colours of `<stem>_av.png` or the classes of `Analysis.artery_vein`.
        Without `mask`, it also says where the vessels are.
    **options
        Those of `Model.segment`.
    """
    pixels, model = as_image(image), as_model(model)
    found = model.segment(pixels, **options)
    vessels = None if mask is None else as_vessel_mask(mask)
    classes = None if artery_vein is None else as_artery_vein(artery_vein)
    disc_mask = None if disc is None else as_mask(disc)
    for name, given in (("mask", vessels), ("artery/vein map", classes), ("disc mask", disc_mask)):
        if given is not None:
            check_same_size(name, given, "image", pixels)
    if vessels is None:
        vessels = found.mask if classes is None else classes > 0
    if pixel_size_um is not None:
        check_pixel_size(pixel_size_um, vessels)

    eye = Eye(
        pixels, vessels & found.fov, found.fov, found.vessel_width, found.polarity == "bright"
    )
    overview = cache(partial(Overview, eye))
    calibres = cache(partial(measure_calibres, eye))
    basis = _Basis(eye, overview, calibres, found, model, pixel_size_um)
    steps = lambda: eye.network, partial(_find_landmarks, eye, overview, disc_mask)
    with threads(options.get("n_jobs")) as parallel_map:
        _, landmarks = together(parallel_map, *steps)
        return _measure(basis, classes, disc_mask, landmarks, parallel_map)


class _Basis(NamedTuple):
    """All that depends neither on the disc nor on the kinds of the vessels."""

    eye: Eye
    overview: Callable[[], Overview]
    calibres: Callable[[], np.ndarray]
    segmentation: Segmentation
    model: Model
    pixel_size_um: float | None


def _measure(
    basis: _Basis,
    classes: np.ndarray | None,
    disc_mask: np.ndarray | None,
    landmarks: tuple[Disc | None, complex | None] | None = None,
    parallel_map: ParallelMap = map,
) -> Analysis:
    eye, overview, find_calibres, found, model, pixel_size_um = basis
    optic_disc, fovea = landmarks or _find_landmarks(eye, overview, disc_mask)
    notes = [
        f"no {name} was found"
        for name, one in (("optic disc", optic_disc), ("fovea", fovea))
        if one is None
    ]

    find_odds = partial(classify, eye, optic_disc, AnatomyWeights.bundled(), model.artery_vein)
    odds, calibres = together(parallel_map, find_odds, find_calibres)
    own = paint_kinds(eye, kinds_of(odds))
    classes = own if classes is None else np.where(classes > 0, classes, own) * eye.mask
    kinds = read_kinds(eye.network, classes)
    if classes is own or np.array_equal(classes, own):
        shares = 1 - vein_shares(odds), vein_shares(odds)
    else:  # a corrected map leaves no doubt
        shares = kinds == ARTERY, kinds == VEIN
    is_decided = np.isin(kinds, (ARTERY, VEIN)).any()
    if len(kinds) and not is_decided:
        notes.append("arteries and veins cannot be told apart")
    (crae, crve), counts, used = _equivalents(
        eye, optic_disc, shares if is_decided else None, calibres, notes
    )
    ends = eye.network.points[used][:, [0, -1]]
    return Analysis(
        mask=eye.mask,
        artery_vein=classes,
        disc=optic_disc,
        fovea=None if fovea is None else (fovea.real, fovea.imag),
        crae=crae,
        crve=crve,
        notes=tuple(notes),
        segmentation=found,
        measured=np.dstack([ends.real, ends.imag]),
        pixel_size_um=pixel_size_um,
        _counts=counts,
        _zones=ZoneMeasures(eye, classes, kinds, calibres),
        _remeasure=partial(_measure, basis),
    )


def _find_landmarks(
    eye: Eye, overview: Callable[[], Overview], disc_mask: np.ndarray | None
) -> tuple[Disc | None, complex | None]:
    """The disc, unless its mask is given, and the fovea."""
    disc = None if disc_mask is None else Disc.from_mask(disc_mask)
    if not eye.mask.any():
        return disc, None
    weights = AnatomyWeights.bundled()
    if disc_mask is None:
        disc = find_disc(overview(), weights)
    return disc, find_fovea(overview(), disc, weights)


def _equivalents(
    eye: Eye,
    disc: Disc | None,
    shares: tuple[np.ndarray, np.ndarray] | None,
    calibres: np.ndarray,
    notes: list[str],
) -> tuple[list[float], dict[str, float], list[int]]:
    """CRAE and CRVE, the columns that go with them, and their stretches. Adds to `notes`.

    `shares` says how far each stretch counts as an artery and as a vein, if any is decided.
    """
    if disc is None:
        return [math.nan] * 2, {}, []
    in_view = equivalents.ring_in_view(disc, eye.fov)
    counts = {"zone_b_in_view": in_view}
    if in_view < equivalents.MIN_RING_IN_VIEW:
        notes.append(f"no CRAE or CRVE: only {in_view:.0%} of zone B is in view")
    if in_view < equivalents.MIN_RING_IN_VIEW or shares is None:
        return [math.nan] * 2, counts, []
    widths, used = [], []
    for name, plural, share, factor in (
        ("crae", "arteries", shares[0], equivalents.ARTERY_FACTOR),
        ("crve", "veins", shares[1], equivalents.VEIN_FACTOR),
    ):
        width, count, stretches, hides_trunks = equivalents.central_equivalent(
            eye.network, calibres, disc, factor, share
        )
        if hides_trunks:
            notes.append(f"no {name.upper()}: two vessels in zone B touch, and pass for one")
        elif math.isnan(width):
            notes.append(f"no {name.upper()}: too few {plural} in zone B ({count})")
        elif in_view < equivalents.RING_NEEDED.get(count, 0):
            seen = f"only {count} {plural} lie in the {in_view:.0%} of zone B that is in view"
            notes.append(f"{name.upper()} may be too low: {seen}")
        counts[f"{name}_vessel_count"] = count
        widths.append(width)
        used += stretches.tolist()
    return widths, counts, used
