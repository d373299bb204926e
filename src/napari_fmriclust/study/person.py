"""What a study keeps of each person."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..geometry.greyordinates import Greyordinates
from ..geometry.grid import Grid
from ..results.labelmap import LabelMap
from ..results.record import Record
from ..signals.series import RunReport


@dataclass(kw_only=True)
class Person:
    """Lists and arrays over clusters are in the order of `own_labels`."""

    participant: str
    path: Path | None = None  # of the map, unless it is left out
    notes: list[str] = field(default_factory=list)
    quality: dict[str, float | str | None] = field(default_factory=dict)
    own_labels: list[int] = field(default_factory=list)
    labels: list[int | None] = field(default_factory=list)  # the study's, where they have one
    dice: list[float | None] = field(default_factory=list)
    sizes: dict[str, np.ndarray] = field(default_factory=dict)
    connectivity: np.ndarray | None = None  # a matrix, or only its diagonal
    doubt: str = ""  # of results that are not left out
    thumbnail: bytes = b""
    methods: tuple[str, Sequence[str]] = "", ()  # the map's paragraph, and the works that it cites


def sizes_of(found: LabelMap) -> dict[str, np.ndarray]:
    geometry, inside = found.geometry, found.values > 0
    index = np.searchsorted(found.numbers, found.values[inside])
    areas, volumes = np.full((2, geometry.size), np.nan)
    if isinstance(geometry, Grid):
        volumes[:] = _voxel_volume(geometry)
    elif isinstance(geometry, Greyordinates):
        areas[:] = 0 if geometry.cortices else np.nan
        if geometry.volume and geometry.nuclei:
            volumes[:] = 0
            volumes[-len(geometry.voxels) :] = _voxel_volume(geometry.volume)
        for cortex, span in geometry.hemispheres():
            mesh = cortex.known_mesh
            areas[span] = mesh.vertex_areas[cortex.vertices] if mesh else np.nan
    items = np.bincount(index)
    return {
        "items": items,
        "area_mm2": np.bincount(index, areas[inside]).round(2),
        "volume_mm3": np.bincount(index, volumes[inside]).round(2),
        "share": items / items.sum(),
    }


def _voxel_volume(grid: Grid) -> float:
    return abs(np.linalg.det(grid.affine[:3, :3]))


def amounts_of(runs: Sequence[RunReport]) -> dict[str, int]:
    return {
        "runs": len(runs),
        "frames": sum(run.frames for run in runs),
        "frames_kept": sum(len(run.kept) for run in runs),
        "degrees_of_freedom": sum(run.degrees_of_freedom for run in runs),
    }


def quality_of(record: Record, own: Record | None) -> dict[str, float | str | None]:
    """`own` is the record of the person's own clustering."""
    runs, fits = record.runs, record.registration
    motions = [(run.motion.mean_displacement, run.frames) for run in runs if run.motion]
    seconds = sum(len(run.kept) * (run.t_r or np.nan) for run in runs)
    figures = (own.figures if own else {}) | record.figures
    quality: dict[str, float | str | None] = {
        **amounts_of(runs),
        "minutes_kept": None if np.isnan(seconds) else seconds / 60,
        "homogeneity": record.figures.get("homogeneity"),
        "reliability": figures.get("split_half_ari"),
        "atlas_gain": record.figures.get("atlas_gain"),
    }
    if motions:
        displacements, frames = zip(*motions, strict=True)
        quality["mean_fd"] = float(np.average(displacements, weights=frames))
    if fits:
        quality["registration_margin"] = fits.template.margin if fits.template else None
        quality["registration_failure"] = fits.failure or None
    return quality
