"""Read the runs of a map, to ask questions of both."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..algorithms.lattice import connected_pieces
from ..analysis.halves import MODULARITY, with_count
from ..analysis.measuring import MeasuredMap
from ..errors import InputError, warn_of
from ..geometry.matching import Placed, sampling_notes
from ..io.image import MatrixImage
from ..methods import METHODS
from ..parallel import one_blas_thread
from ..progress import Progress, silent
from ..results.parcellation import Parcellation
from ..results.scores import ClusterSums
from ..settings import MAX_CLUSTERS, Cleaning
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs
from ..signals.masks.masking import automatic_mask
from ..signals.preparation import prepare
from ..signals.series import Series
from .job import Job


@one_blas_thread()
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
    if type(parcellation.geometry) is not type(run.geometry):  # a volume, which is now sampled
        warn_of(sampling_notes(Placed(parcellation.title, parcellation.geometry), run.geometry))
        parcellation = parcellation.resampled(run.geometry)
    kind = METHODS.get(record.method or "", MODULARITY).settings
    stored = dict(kind.taken_from(record.settings))
    settings = kind.checked(**{**stored, "n_clusters": 2, **options})
    # The mask that the map was made in, and not its labels, so that editing changes no series.
    mask = on_run > 0 if inputs.target else None
    if parcellation.mask is not None:
        mask = parcellation.geometry.resample(parcellation.mask.astype(np.uint8), run.geometry) > 0
    image = None if mask is None else MatrixImage.of(mask, run.geometry, "the map")
    inputs = replace(inputs, mask=image)
    series = _prepared(parcellation, inputs, settings, on_run > 0, progress, cache)
    progress("Measuring the clusters", 0)
    clusters, numbers = parcellation.clusters(), parcellation.numbers
    labels = np.searchsorted(numbers, series.domain.gather(on_run)).astype(np.int32)
    scores, contiguous = ClusterSums(series, labels, len(numbers)), settings.contiguous
    if "contiguous" not in options and (contiguous or record.method not in METHODS):
        contiguous = _are_parcels(labels, series.domain.neighbours, settings.min_island)
    shown = {"n_clusters": int(np.count_nonzero(scores.sizes)), "contiguous": contiguous}
    settings, courses = settings.model_copy(update=shown), scores.time_series()
    return MeasuredMap(parcellation, inputs, settings, on_run, scores, clusters, courses)


def read_brain(
    measured: MeasuredMap, progress: Progress = silent, cache: SeriesCache | None = None
) -> Series:
    """The series of the whole brain, cleaned like the map's, for correlation maps."""
    inputs = measured.inputs
    if inputs.target:  # such a region is cleaned as a part of the brain
        inputs = replace(inputs, mask=None, target=None)
    items = automatic_mask(inputs.runs[0]) | (measured.on_run > 0)
    return _prepared(measured.parcellation, inputs, measured.settings, items, progress, cache)


def map_at(measured: MeasuredMap, n_clusters: int, progress: Progress = silent) -> Parcellation:
    """The map that a sweep's point stands for, made from all frames."""
    series, parcellation = measured.series, measured.parcellation
    source = parcellation.record.mask_source
    if not measured.as_made:
        source = f"the labels of {parcellation.title}"
    job = Job(measured.inputs, MODULARITY, with_count(measured.settings, n_clusters))
    return job.run_on(replace(series, mask_source=source), progress)


def _prepared(
    parcellation: Parcellation,
    inputs: Inputs,
    settings: Cleaning,
    items: np.ndarray,
    progress: Progress,
    cache: SeriesCache | None,
) -> Series:
    """Under the recorded cleaning, the map's own runs keep the frames that they kept then."""
    record = parcellation.record
    unchanged = Cleaning.taken_from(record.settings) == Cleaning.taken_from(settings)
    recorded = record.runs if unchanged else ()
    return prepare(inputs, settings, progress, cache, items=items, recorded=recorded)


def _are_parcels(labels: np.ndarray, neighbours: np.ndarray, min_island: int) -> bool:
    """Whether nearly all items are in their cluster's main piece, on islands that parcels fit."""
    pieces = np.sort(np.bincount(connected_pieces(labels, neighbours)))
    islands = np.bincount(connected_pieces(np.zeros_like(labels), neighbours))
    count, large = len(np.unique(labels)), islands[islands >= min_island]
    most = 0.95 * len(labels)
    return bool(pieces[-count:].sum() > most and large.sum() > most and len(large) <= count)
