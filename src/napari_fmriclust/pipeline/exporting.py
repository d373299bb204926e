"""Write what was found about a map: its tables, lookup tables and report."""

from __future__ import annotations

import os
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from ..analysis.confidence import confidence_map
from ..analysis.measuring import MeasuredMap
from ..analysis.quality import Quality
from ..analysis.sweep import Sweep
from ..errors import InputError
from ..geometry.matching import require_same_space
from ..io.lookup import write_freesurfer_lut, write_fsleyes_lut
from ..io.outputs import image_files, output_paths, usual_ending
from ..io.reading import ImageLike, open_image
from ..io.tsv import write_tsv
from ..io.writing import Writer, check_targets, write_together
from ..progress import Progress, silent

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


def export_paths(prefix: Prefix) -> list[Path]:
    """The files that every export writes."""
    return [suffixed(prefix, suffix) for suffix in _SUFFIXES]


def suffixed(prefix: Prefix, suffix: str) -> Path:
    if not Path(prefix).name:
        raise InputError(f"{prefix} is a folder; give the start of the files' names too.")
    return Path(prefix).with_name(f"{Path(prefix).name}_{suffix}")


def check_export(
    measured: MeasuredMap,
    prefix: Prefix,
    *,
    anatomy: ImageLike | None = None,
    confidence: bool = False,
    overwrite: bool = False,
) -> None:
    """Refuse an export before any work is done for it."""
    parcellation, targets = measured.parcellation, export_paths(prefix)
    protected = [*measured.inputs.paths(), *parcellation.as_input]
    if anatomy is not None:
        image = open_image(anatomy)
        # A surface map's anatomy is a volume, for its subcortex.
        if type(image.geometry) is type(parcellation.geometry):
            require_same_space(
                image.name, image.geometry, parcellation.title, parcellation.geometry
            )
        protected += image.paths
    if confidence:
        measured.require_two_clusters()
        path = _confidence_path(measured, prefix)
        targets += output_paths(path, measured.series.geometry, labels=False)
    check_targets(targets, protected, overwrite)


def export(
    measured: MeasuredMap,
    prefix: Prefix,
    *,
    quality: Quality | None = None,
    sweep: Sweep | None = None,
    anatomy: ImageLike | None = None,
    confidence: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> list[Path]:
    """Write the tables and the report, which shows `quality` and `sweep` if they are given."""
    from ..figures.report import Findings, render

    check_export(measured, prefix, anatomy=anatomy, confidence=confidence, overwrite=overwrite)
    background = None if anatomy is None else open_image(anatomy)
    page = render(Findings(measured, quality, sweep), background, progress)
    names, entries = _column_names(measured), [each[:3] for each in measured.clusters]
    matrix = zip(names, measured.connectivity.astype(np.float32), strict=True)
    frames = [(run.name, frame) for run in measured.series.reports for frame in run.kept]
    writers: list[Writer] = [
        partial(write_tsv, header=names, rows=measured.time_series.astype(np.float32)),
        partial(write_tsv, header=["run", "frame"], rows=frames),
        partial(write_tsv, header=["name", *names], rows=([name, *row] for name, row in matrix)),
        lambda path: path.write_text(page, encoding="utf-8"),
        _cluster_table(measured, quality),
        partial(write_freesurfer_lut, entries=entries),
        partial(write_fsleyes_lut, entries=entries),
    ]
    files = dict(zip(export_paths(prefix), writers, strict=True))
    if confidence:
        chances, geometry = confidence_map(measured, progress), measured.series.geometry
        files |= image_files(_confidence_path(measured, prefix), chances, geometry)
    progress("Writing the report", 1)
    write_together(files, overwrite=overwrite)
    return list(files)


def _confidence_path(measured: MeasuredMap, prefix: Prefix) -> Path:
    return suffixed(prefix, "confidence" + usual_ending(measured.series.geometry, labels=False))


def _column_names(measured: MeasuredMap) -> list[str]:
    """Columns must differ, so a name that repeats gains its label."""
    uses = Counter(each.name for each in measured.clusters)
    return [
        f"{each.name} ({each.label})" if uses[each.name] > 1 else each.name
        for each in measured.clusters
    ]


def _cluster_table(measured: MeasuredMap, quality: Quality | None) -> Writer:
    figures = {"coverage": measured.coverage, "homogeneity": measured.homogeneity}
    if quality:
        figures["split_half_dice"] = quality.cluster_reliability
    values = np.column_stack(list(figures.values())).astype(np.float32)
    rows = [(*each[:4], *row) for each, row in zip(measured.clusters, values, strict=True)]
    return partial(write_tsv, header=["index", "name", "color", "size", *figures], rows=rows)
