"""Measure the vessels of a mask. docs/measurements.md defines each measure."""

import math
from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np
from numpy.typing import ArrayLike

from element.errors import InputError
from element.inputs.checks import check_pixel_size, check_same_size
from element.inputs.masks import as_mask
from element.inputs.vessel_masks import as_vessel_mask
from element.measurement.fractal import fractal_dimension
from element.morphology.centrelines import find_centrelines
from element.morphology.components import count_components
from element.morphology.tracing import Trace, Traces


@dataclass(frozen=True, eq=False)
class Segment:
    """A vessel between two junctions, corners or end points.

    `centreline` is an (n, 2) array of (row, column) in order along it, always in pixels.
    The other lengths are in `Measurements.unit`.
    """

    length: float
    chord: float
    calibre: float
    tortuosity: float
    curvature: float
    centreline: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class Measurements:
    """The measures of one mask. One that does not exist for this mask is NaN.

    Lengths are in `unit`, "px" or "um", and curvature in radians per `unit`. `density` is a
    share of `density_region`, "fov" or "frame". `junctions` and `end_points` are (n, 2) arrays
    of (row, column), always in pixels.
    """

    unit: str
    density_region: str
    density: float
    total_length: float
    mean_calibre: float
    median_calibre: float
    tortuosity: float
    curvature: float
    fractal_dimension: float
    components: int
    junctions: np.ndarray = field(repr=False)
    end_points: np.ndarray = field(repr=False)
    segments: tuple[Segment, ...] = field(repr=False)

    def row(self) -> dict[str, float]:
        """The image's row of a table, with the unit in each column's name."""
        return {
            f"density_fraction_of_{self.density_region}": self.density,
            f"total_length_{self.unit}": self.total_length,
            f"mean_calibre_{self.unit}": self.mean_calibre,
            f"median_calibre_{self.unit}": self.median_calibre,
            "tortuosity_arc_over_chord": self.tortuosity,
            f"curvature_rad_per_{self.unit}": self.curvature,
            "fractal_dimension": self.fractal_dimension,
            "junction_count": len(self.junctions),
            "end_point_count": len(self.end_points),
            "component_count": self.components,
            "segment_count": len(self.segments),
        }

    def segment_rows(self) -> list[dict[str, float]]:
        """One table row for each segment, with the unit in each column's name."""
        return [
            {
                "segment": number,
                "start_row_px": float(segment.centreline[0, 0]),
                "start_column_px": float(segment.centreline[0, 1]),
                "end_row_px": float(segment.centreline[-1, 0]),
                "end_column_px": float(segment.centreline[-1, 1]),
                f"length_{self.unit}": segment.length,
                f"chord_{self.unit}": segment.chord,
                f"calibre_{self.unit}": segment.calibre,
                "tortuosity_arc_over_chord": segment.tortuosity,
                f"curvature_rad_per_{self.unit}": segment.curvature,
            }
            for number, segment in enumerate(self.segments, start=1)
        ]


def measure(
    mask: np.ndarray, *, fov: np.ndarray | None = None, pixel_size_um: float | None = None
) -> Measurements:
    """Measure a vessel mask, as a whole and segment by segment.

    Parameters
    ----------
    mask : (H, W) array
        Vessels, white on black. Thin dark lines on white are vessels too, unless it is bool.
    fov : (H, W) array, optional
        The field of view. Vessels outside it are left out, and density is a share of it.
        Without it, density is a share of the whole frame.
    pixel_size_um : float, optional
        The side of one pixel in micrometres. Without it, lengths are in pixels.

    Returns
    -------
    Measurements
    """
    mask = as_vessel_mask(mask)
    if pixel_size_um is not None:
        check_pixel_size(pixel_size_um, mask)
    scale = float(pixel_size_um or 1)
    region = np.ones_like(mask) if fov is None else as_mask(fov)
    check_same_size("field of view", region, "mask", mask)
    if not region.any():
        raise InputError("the field of view is empty")
    mask = mask & region

    # Cropping makes the measures independent of the width of the margin.
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    mask = mask[top : top + max(height, 1), left : left + max(width, 1)].copy()
    origin = complex(top, left)
    traces, junctions, end_points, _ = find_centrelines(mask, partial(_is_within, region, origin))
    segments = tuple(_segment(trace, origin, scale) for trace in traces)
    lengths = [segment.length for segment in segments]
    return Measurements(
        unit="px" if pixel_size_um is None else "um",
        density_region="frame" if fov is None else "fov",
        density=float(np.count_nonzero(mask) / np.count_nonzero(region)),
        total_length=math.fsum(lengths),
        mean_calibre=weighted_mean([s.calibre for s in segments], lengths),
        median_calibre=_median_width(traces) * scale,
        tortuosity=weighted_mean([s.tortuosity for s in segments], [s.chord for s in segments]),
        curvature=weighted_mean([s.curvature for s in segments], lengths),
        fractal_dimension=fractal_dimension(mask),
        components=count_components(mask),
        junctions=_rows_and_columns(junctions + origin),
        end_points=_rows_and_columns(end_points + origin),
        segments=segments,
    )


def _is_within(region: np.ndarray, origin: complex, points: np.ndarray) -> np.ndarray:
    rows = np.rint(points.real).astype(int) + int(origin.real)
    columns = np.rint(points.imag).astype(int) + int(origin.imag)
    on_frame = (rows >= 0) & (rows < region.shape[0]) & (columns >= 0) & (columns < region.shape[1])
    return on_frame & region.take(rows * region.shape[1] + columns, mode="clip")


def _segment(trace: Trace, origin: complex, scale: float) -> Segment:
    chord = float(abs(trace.points[-1] - trace.points[0]))
    return Segment(
        length=trace.length * scale,
        chord=chord * scale,
        calibre=float(trace.widths.mean()) * scale,
        tortuosity=trace.length / chord if chord else math.nan,
        curvature=trace.curvature / scale,
        centreline=_rows_and_columns(trace.points + origin),
    )


def _rows_and_columns(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def weighted_mean(values: ArrayLike, weights: ArrayLike) -> float:
    """The weighted mean of the values that exist."""
    exists = ~np.isnan(values)
    if not exists.any():
        return math.nan
    return float(np.average(np.compress(exists, values), weights=np.compress(exists, weights)))


def _median_width(traces: Traces) -> float:
    if not len(traces.lines):
        return math.nan
    widths, sections = traces.widths, traces.sections
    weights = (traces.lines.lengths / sections.counts)[sections.line]
    return float(np.quantile(widths, 0.5, weights=weights, method="inverted_cdf"))
