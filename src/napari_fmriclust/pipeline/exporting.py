"""Write what was found about a map: its tables, lookup tables and report."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ..analysis.confidence import confidence_map
from ..analysis.correlation import connectivity_maps
from ..analysis.findings import Findings
from ..analysis.measuring import MeasuredMap
from ..analysis.quality import Quality, assess
from ..errors import InputError, warn_of
from ..geometry.base import Geometry
from ..geometry.grid import Grid
from ..geometry.matching import require_same_space
from ..io.files import user_path
from ..io.image import BrainImage
from ..io.lookup import write_freesurfer_lut, write_fsleyes_lut
from ..io.outputs import image_files, output_paths, usual_ending
from ..io.reading import ImageLike, open_image, open_volume
from ..io.tsv import write_tsv
from ..io.volume import Volume
from ..io.writing import Writer, check_targets, write_together
from ..parallel import one_blas_thread
from ..preprocess.anatomy import fit_anatomy
from ..preprocess.heads import FINEST_MM, glance_at
from ..preprocess.template import NoFit
from ..progress import Progress
from .discovery import registered_anatomy
from .map_runs import read_brain

Found = TypeVar("Found", bound=Findings)
Prefix = str | os.PathLike[str]
_SUFFIXES = (
    "timeseries.tsv",
    "frames.tsv",
    "connectivity.tsv",
    "report.html",
    "clusters.tsv",
    "freesurfer.txt",
    "fsleyes.lut",
)
_FINGERPRINTS, _CONFIDENCE, _MAPS = "fingerprints.tsv", "confidence", "connectivitymaps"


class Extras(NamedTuple):
    """The files that are written only when asked for."""

    confidence: bool = False
    connectivity_maps: bool = False
    fingerprints: bool = False


def export_paths(
    prefix: Prefix, geometry: Geometry | None = None, extras: Extras | None = None
) -> list[Path]:
    """The files that every export writes, and then the `extras` for runs of this geometry."""
    paths = [suffixed(prefix, suffix) for suffix in _SUFFIXES]
    if geometry and extras:
        if extras.fingerprints:
            paths.append(suffixed(prefix, _FINGERPRINTS))
        for name, wanted in (_CONFIDENCE, extras.confidence), (_MAPS, extras.connectivity_maps):
            if wanted:
                paths += output_paths(_image_path(prefix, name, geometry), geometry, labels=False)
    return paths


def suffixed(prefix: Prefix, suffix: str) -> Path:
    if not Path(prefix).name or os.fspath(prefix).endswith(("/", os.sep)):
        raise InputError(f"{prefix} is a folder; give the start of the files' names too.")
    return user_path(prefix).with_name(f"{Path(prefix).name}_{suffix}")


def _verdict(measured: MeasuredMap, progress: Progress) -> Quality | None:
    """The tables are wanted even of a map that can have none."""
    try:
        return assess(measured, progress) if measured.settings.n_clusters > 1 else None
    except InputError as error:
        warn_of([f"The report has no verdict. {error}"])
        return None


@one_blas_thread()
def export(
    found: Found,
    prefix: Prefix,
    extras: Extras,
    anatomy: ImageLike | None,
    spared: Sequence[Path],
    overwrite: bool,
    progress: Progress,
) -> tuple[Found, list[Path]]:
    """Write the tables, the report and the `extras`, but never over an input or a `spared` file.

    Also gives what is now known of the map, as its verdict is found first.
    """
    from ..figures.report import render

    measured, geometry = found.measured, found.measured.series.geometry
    given = None if anatomy is None else open_image(anatomy)
    labels = measured.parcellation
    # A surface map's anatomy is a volume, for its subcortex.
    if given and type(given.geometry) is type(labels.geometry):
        require_same_space(given.name, given.geometry, labels.title, labels.geometry)
    protected = [*measured.inputs.paths(), *labels.as_input, *(given.paths if given else [])]
    check_targets(export_paths(prefix, geometry, extras), [*protected, *spared], overwrite)
    images = {_CONFIDENCE: confidence_map(measured, progress)} if extras.confidence else {}
    found = replace(found, quality=found.quality or _verdict(measured, progress))
    if extras.connectivity_maps:
        brain = found.brain or read_brain(measured, progress)
        found, images[_MAPS] = replace(found, brain=brain), connectivity_maps(measured, brain)
    drawn, background = _on_anatomy(measured, given, progress)
    page = render(replace(found, measured=drawn), images.get(_MAPS), background, progress)
    names, entries = [*labels.distinct_names.values()], [each[:3] for each in measured.clusters]
    frames = [(run.name, frame) for run in measured.series.reports for frame in run.kept]
    writers: list[Writer] = [
        partial(write_tsv, header=names, rows=measured.time_series.astype(np.float32)),
        partial(write_tsv, header=["run", "frame"], rows=frames),
        _matrix(measured.connectivity, names, names),
        lambda path: path.write_text(page, encoding="utf-8"),
        _cluster_table(found),
        partial(write_freesurfer_lut, entries=entries),
        partial(write_fsleyes_lut, entries=entries),
    ]
    files = dict(zip(export_paths(prefix), writers, strict=True))
    if extras.fingerprints and (prints := found.fingerprints):
        files[suffixed(prefix, _FINGERPRINTS)] = _matrix(prints.values, names, prints.networks)
    for name, values in images.items():
        files |= image_files(_image_path(prefix, name, geometry), values, geometry)
    progress("Writing the report", 1)
    write_together(files, overwrite=overwrite)
    return found, list(files)


def _image_path(prefix: Prefix, name: str, geometry: Geometry) -> Path:
    return suffixed(prefix, name + usual_ending(geometry, labels=False))


def _matrix(values: np.ndarray, rows: list[str], columns: list[str]) -> Writer:
    named = zip(rows, values.astype(np.float32), strict=True)
    return partial(write_tsv, header=["name", *columns], rows=([name, *row] for name, row in named))


def _cluster_table(found: Findings) -> Writer:
    measured, artefacts = found.measured, found.artefacts
    figures = {
        "coverage": measured.coverage,
        "homogeneity": measured.homogeneity,
        "motion_share": artefacts.motion,
        "edge_share": artefacts.edge,
        "fast_share": artefacts.fast,
    }
    if found.quality:
        figures["split_half_dice"] = found.quality.cluster_reliability
    values = np.column_stack(list(figures.values())).astype(np.float32)
    rows = [
        (*each[:4], *row, int(likely))
        for each, row, likely in zip(measured.clusters, values, artefacts.likely, strict=True)
    ]
    header = ["index", "name", "color", "size", *figures, "likely_artefact"]
    return partial(write_tsv, header=header, rows=rows)


def _on_anatomy(
    measured: MeasuredMap, given: BrainImage | None, progress: Progress
) -> tuple[MeasuredMap, BrainImage | None]:
    """A T1 that is new to the map is registered now, and the map's own is sought by its name."""
    run, grid = measured.inputs.runs[0], measured.parcellation.geometry
    if not (isinstance(run, Volume) and isinstance(grid, Grid) and grid.registration):
        return measured, given
    if given is None:
        return measured, registered_anatomy(grid, run.path)
    placed = grid.route_to(given.geometry) is not None or grid.same_as(given.geometry)
    if placed or not grid.same_as(run.geometry) or not (head := glance_at(run, FINEST_MM)):
        return measured, given
    try:
        fit = fit_anatomy(head, open_volume(given), progress)
    except NoFit as why:
        warn_of([f"{run.name} was not aligned with {given.name}, so that is not shown: {why}."])
        return measured, None
    grid = replace(grid, registration=replace(grid.registration, anatomy=fit))
    return measured.renamed(replace(measured.parcellation, geometry=grid)), given
