"""The one path from runs to a map, which every front end calls."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..io.reading import ImageLike
from ..methods import find_method
from ..methods.base import Clustering, Method
from ..progress import Progress, reporting, silent
from ..results.parcellation import Parcellation
from ..results.record import Record
from ..results.scores import ClusterSums
from ..results.settings_file import SettingsFile
from ..settings import Options, Settings
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs
from ..signals.preparation import prepare
from ..signals.series import Series
from ..signals.smoothing import smoothing_for

Runs = ImageLike | Sequence[ImageLike]
Kind = TypeVar("Kind", bound=Options)
SettingsPath = str | os.PathLike[str] | None


def cluster(
    bold: Runs,
    method: str | None = None,
    *,
    mask: ImageLike | None = None,
    n_clusters: int | str | None = None,
    confounds: Any = None,
    settings: SettingsPath = None,
    progress: Progress | bool = True,
    **options: Any,
) -> Parcellation:
    """Cluster the voxels of one or more runs of one person.

    Parameters
    ----------
    bold : path or nibabel image, or a list of them
        4D runs on one grid. They are cleaned one by one and joined.
    method : {"modularity", "dmon", "consensus"}
        "modularity", unless `settings` names another.
    mask : path or nibabel image, optional
        Binary, labels or probabilities, on any grid. Without one, fMRIPrep's or an automatic one.
    n_clusters : int or "auto"
        7, unless `settings` says otherwise. Only modularity has "auto".
    confounds : path, data frame or array, or a list with one for each run, optional
        Without them, fMRIPrep's table if the run has one.
    settings : path, optional
        The JSON saved with a map or from a widget. Other arguments override it.
    progress : bool or callable
        Show a bar, or call `progress(stage, fraction)`, which may raise `Cancelled`.
    **options
        Any other setting of the method, such as `contiguous`, `smoothing_fwhm` or `seed`.

    Raises
    ------
    InputError
        For input that cannot be used, with its cause.
    """
    if n_clusters is not None:
        options["n_clusters"] = n_clusters
    job = Job.plan(bold, method, mask, confounds, settings, options)
    with reporting(progress) as report:
        return job.run(report)


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    method: Method
    settings: Settings

    @classmethod
    def plan(
        cls,
        bold: Runs,
        method: str | None,
        mask: ImageLike | None,
        confounds: Any,
        settings: SettingsPath,
        options: dict[str, Any],
    ) -> Job:
        """Check all that can be checked without reading the data."""
        chosen, checked, stored = choose(method, settings, options)
        inputs = Inputs.open(bold, mask, confounds)
        return cls(stored.complete(inputs) if stored else inputs, chosen, checked)

    def run(self, progress: Progress = silent, cache: SeriesCache | None = None) -> Parcellation:
        return self.run_on(prepare(self.inputs, self.settings, progress, cache), progress)

    def run_on(self, series: Series, progress: Progress = silent) -> Parcellation:
        from ..methods.applying import apply_method

        found = apply_method(self.method, series, self.settings, progress)
        progress("Scoring", 0)
        return to_parcellation(self.method.name, self.inputs, self.settings, series, found)


def choose(
    method: str | None, settings: SettingsPath, options: dict[str, Any]
) -> tuple[Method, Settings, SettingsFile | None]:
    """The method and its settings: as given, else as in the file, else the defaults."""
    stored = SettingsFile.read(Path(settings)) if settings else None
    chosen = find_method(method or (stored and stored.record.method) or "modularity")
    return chosen, resolve(chosen.settings, stored, options), stored


def resolve(kind: type[Kind], stored: SettingsFile | None, options: dict[str, Any]) -> Kind:
    return kind.checked(**{**(stored.values_for(kind) if stored else {}), **options})


def to_parcellation(
    method: str,
    inputs: Inputs,
    settings: Settings,
    series: Series,
    found: Clustering,
    numbers: np.ndarray | None = None,
) -> Parcellation:
    """Score a clustering and put it on the run's grid, numbered from 1 or by `numbers`."""
    from ..methods.features import component_count

    scores = ClusterSums(series, found.labels)
    numbers = np.arange(1, len(scores.sizes) + 1) if numbers is None else numbers
    splits = scores.tree(settings.contiguous) if found.splits is None else found.splits
    record = Record(
        method=method,
        settings=settings.model_dump(),
        seed=settings.seed,
        runs=list(series.reports),
        mask_source=series.mask_source,
        left_out={**series.left_out, "on small islands": int((found.labels < 0).sum())},
        figures={
            "modularity": scores.modularity(),
            "homogeneity": scores.homogeneity(),
            "components": component_count(series, settings),
            "smoothing_fwhm": smoothing_for(series.geometry, settings),
            **found.figures,
        },
        description=found.description,
        references=found.references,
        notes=[*series.notes, *found.notes],
        splits=[(int(numbers[parent]), int(numbers[child])) for parent, child in splits],
    )
    labels = series.domain.scatter(np.append(numbers, 0).astype(np.int32)[found.labels])
    result = Parcellation(
        labels, series.geometry, record, confounds=list(inputs.confounds), inputs=inputs.paths()
    )
    if found.agreement is not None:
        result = replace(result, agreement_values=series.domain.scatter(found.agreement))
    if inputs.mask and series.requested_mask is not None:
        result = replace(result, mask=series.requested_mask)
    return result
