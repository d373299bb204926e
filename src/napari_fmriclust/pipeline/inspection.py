"""Read the runs of a map, to ask questions of both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..analysis.measuring import MeasuredMap
from ..analysis.replication import MODULARITY, with_count
from ..errors import InputError
from ..io.image import MatrixImage
from ..methods import METHODS
from ..progress import Progress, silent
from ..results.parcellation import Parcellation
from ..settings import MAX_CLUSTERS
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs
from ..signals.masking import automatic_mask
from ..signals.preparation import prepare
from ..signals.series import Series
from .job import Job


def measure(
    parcellation: Parcellation,
    inputs: Inputs,
    options: Mapping[str, object] | None = None,
    progress: Progress = silent,
    cache: SeriesCache | None = None,
) -> MeasuredMap:
    """Clean the map's items with the settings that it records, which `options` override.

    `inputs` are from `Request.inspecting`, which has checked that the map fits them.
    """
    run, record, options = inputs.runs[0], parcellation.record, options or {}
    if len(parcellation.numbers) > MAX_CLUSTERS:
        raise InputError(f"{parcellation.title} has over {MAX_CLUSTERS} clusters.")
    on_run = parcellation.geometry.resample(parcellation.values, run.geometry)
    if not on_run.any():
        raise InputError(f"{parcellation.title} labels no {run.geometry.noun} of {run.name}.")
    kind = METHODS.get(record.method or "", MODULARITY).settings
    stored = dict(kind.taken_from(record.settings))
    settings = kind.checked(**{**stored, "n_clusters": 2, **options})
    inputs = _within(inputs, on_run > 0)
    series = prepare(inputs, settings, progress, cache)
    progress("Measuring the clusters", 0)
    stated = "contiguous" in options or (record.method in METHODS and not settings.contiguous)
    contiguous = settings.contiguous if stated else None
    return MeasuredMap.of(
        parcellation, inputs, settings, series, on_run=on_run, contiguous=contiguous
    )


def read_brain(
    measured: MeasuredMap, progress: Progress = silent, cache: SeriesCache | None = None
) -> Series:
    """The series of the whole brain, cleaned like the map's, for correlation maps."""
    inside = automatic_mask(measured.inputs.runs[0]) | (measured.on_run > 0)
    return prepare(_within(measured.inputs, inside), measured.settings, progress, cache)


def map_at(measured: MeasuredMap, n_clusters: int, progress: Progress = silent) -> Parcellation:
    """The map that a sweep's point stands for, made from all frames."""
    job = Job(measured.inputs, MODULARITY, with_count(measured.settings, n_clusters))
    return job.run_on(measured.series, progress)


def _within(inputs: Inputs, inside: np.ndarray) -> Inputs:
    return replace(inputs, mask=MatrixImage.of(inside, inputs.runs[0].geometry, "of the map"))
