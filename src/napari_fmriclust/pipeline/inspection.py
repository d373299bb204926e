"""Ask questions of a map and its runs: what is each cluster, is it real, how many are there?"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..algorithms.lattice import connected_pieces
from ..analysis import quality, sweep
from ..analysis.confidence import confidence
from ..errors import InputError
from ..geometry.matching import require_same_space
from ..io.image import BrainImage, MatrixImage
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike, open_image
from ..io.writing import check_targets
from ..methods import METHODS
from ..progress import Progress, reporting, silent
from ..results.labelmap import Cluster
from ..results.parcellation import Parcellation
from ..results.prose import frames_sentence
from ..results.scores import ClusterSums, standardized
from ..results.storage import MapLike, load
from ..settings import MAX_CLUSTERS
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs
from ..signals.masking import automatic_mask
from ..signals.preparation import prepare
from ..signals.series import Series
from ..simulation import template
from .job import Job
from .request import Request, Runs


def inspect(
    labels: MapLike,
    bold: Runs,
    *,
    confounds: Any = None,
    surface: MeshPaths | None = None,
    same_space: bool = False,
    progress: Progress | bool = True,
    **options: Any,
) -> Inspection:
    """Inspect any map, ours or an atlas on any grid, with its runs.

    The runs are cleaned with the settings saved with the map. `options` override them.
    """
    parcellation = load(labels, surface=surface)
    inputs = Request(
        bold=bold, confounds=confounds, surface=surface, same_space=same_space
    ).inspecting(parcellation)
    with reporting(progress) as report:
        return Inspection(parcellation, inputs, options, report)


class Inspection:
    """Arrays over clusters are in the order of `clusters`, which is that of their labels."""

    def __init__(
        self,
        parcellation: Parcellation,
        inputs: Inputs,
        options: dict[str, Any],
        progress: Progress = silent,
        cache: SeriesCache | None = None,
    ) -> None:
        run, record = inputs.runs[0], parcellation.record
        require_same_space(run.name, run.geometry, parcellation.title, parcellation.geometry)
        self.parcellation, self._cache = parcellation, cache
        self._measured = parcellation.clusters()
        if len(self._measured) > MAX_CLUSTERS:
            raise InputError(f"{parcellation.title} has over {MAX_CLUSTERS} clusters.")
        self.numbers = np.array([cluster.label for cluster in self._measured])
        self._on_run = parcellation.geometry.resample(parcellation.values, run.geometry)
        if not self._on_run.any():
            raise InputError(f"{parcellation.title} labels no voxel of {run.name}.")

        prints = {known.fingerprint for known in record.runs}
        # Only a map known to come from elsewhere has frames that it never saw.
        self.fitted = bool(record.method) and (
            not prints
            or any(each.has_fingerprint(known) for each in inputs.runs for known in prints)
        )
        self.inputs = replace(inputs_of(parcellation, inputs), mask=_as_mask(self._on_run > 0, run))
        self.method = METHODS.get(record.method or "", METHODS["modularity"])
        stored = dict(self.method.settings.taken_from(record.settings))
        settings = self.method.settings.checked(**{**stored, "n_clusters": 2, **options})
        self.series = prepare(self.inputs, settings, progress, cache)

        progress("Measuring the clusters", 0)
        labels = np.searchsorted(self.numbers, self.series.domain.gather(self._on_run)).astype(
            np.int32
        )
        self.scores = ClusterSums(self.series, labels, len(self.numbers))
        count = int(np.count_nonzero(self.scores.sizes))
        changes: dict[str, Any] = {"n_clusters": count}
        if record.method not in METHODS and "contiguous" not in options:
            sizes = np.bincount(connected_pieces(labels, self.series.domain.neighbours))
            changes["contiguous"] = bool(np.sort(sizes)[-count:].sum() > 0.95 * len(labels))
        self.settings = settings.model_copy(update=changes)
        self.homogeneity = self.scores.homogeneities()
        on_run = np.searchsorted(self.numbers, self._on_run[self._on_run > 0])
        #: Frames x clusters: each cluster's mean cleaned signal, in the data's units.
        self.time_series = self.scores.time_series(np.bincount(on_run, minlength=len(self.numbers)))
        self.quality: quality.Quality | None = None
        self.last_sweep: sweep.Sweep | None = None
        self._whole_brain: Series | None = None

    @property
    def clusters(self) -> list[Cluster]:
        name, color = self.parcellation.name_of, self.parcellation.color_of
        return [
            each._replace(name=name(each.label), color=color(each.label)) for each in self._measured
        ]

    def summary(self) -> str:
        """Which frames the figures rest on."""
        made_from, reports = self.parcellation.record.runs, self.series.reports
        sentences = ["The map was made from other runs."] * (bool(made_from) and not self.fitted)
        if any(run.confounds for run in made_from) and not any(run.confounds for run in reports):
            sentences.append("Its runs had confounds regressed, and these have none.")
        return " ".join([*sentences, frames_sentence(reports)])

    @cached_property
    def connectivity(self) -> np.ndarray:
        """Pearson correlations between the clusters' time series, each run centred by itself."""
        unit = standardized(self.time_series)
        return (unit.T @ unit).clip(-1, 1)

    def with_tree(self) -> Parcellation:
        """The map with a tree of splits, for `cut`: its own, or one built over it."""
        record = self.parcellation.record
        if record.splits:
            return self.parcellation
        return replace(self.parcellation, record=record.model_copy(update={"splits": self._splits}))

    @cached_property
    def _splits(self) -> list[tuple[int, int]]:
        tree = self.scores.tree(self.settings.contiguous)
        return [(int(self.numbers[parent]), int(self.numbers[child])) for parent, child in tree]

    def whole_brain(self, progress: Progress = silent) -> Series:
        """The series behind correlation maps. The first call reads the runs again."""
        if self._whole_brain is None:
            run = self.inputs.runs[0]
            mask = _as_mask(automatic_mask(run) | (self._on_run > 0), run)
            self._whole_brain = prepare(
                replace(self.inputs, mask=mask), self.settings, progress, self._cache
            )
        return self._whole_brain

    def correlation_map(
        self, *, label: int | None = None, position: Sequence[float] | None = None
    ) -> np.ndarray:
        """Each voxel's correlation with a cluster's mean, or with the voxel at (x, y, z) in mm."""
        brain = self.whole_brain()
        if position is None:
            members = brain.domain.gather(self._on_run) == label
            if not members.any():
                raise InputError(f"Cluster {label} has no voxel with a signal.")
            columns = np.flatnonzero(members)
            weights = np.zeros(brain.n_voxels, np.float32)
            parts = []
            for frames, amplitudes in zip(brain.runs(), brain.amplitudes, strict=True):
                weights[columns] = amplitudes[columns] / brain.amplitudes[:, columns].max()
                parts.append(brain.values[frames] @ weights)
            seed = standardized(np.concatenate(parts))
        else:
            seed = brain.values[:, brain.domain.index_of(brain.geometry.item_at(position))].copy()
        return brain.geometry.to_array(brain.domain.scatter(seed @ brain.values))

    def confidence(self, progress: Progress = silent) -> np.ndarray:
        """For each voxel of the run's grid, the chance that its cluster fits it best."""
        self._require_two_clusters()
        chances = self.series.domain.scatter(confidence(self.scores, progress))
        return self.series.geometry.to_array(chances)

    def assess(self, progress: Progress = silent) -> quality.Quality:
        """Reliability, confidence and held-out homogeneity, each beside its baseline."""
        self._require_two_clusters()
        self.quality = quality.assess(
            self.scores, self.method, self.settings, self.fitted, progress
        )
        return self.quality

    def sweep(
        self, counts: Sequence[int] | None = None, progress: Progress = silent
    ) -> sweep.Sweep:
        self.last_sweep = sweep.sweep(self.series, self.settings, counts, progress)
        return self.last_sweep

    def map_at(self, n_clusters: int, progress: Progress = silent) -> Parcellation:
        """The map that a sweep's point stands for, made from all frames."""
        job = Job(self.inputs, METHODS["modularity"], sweep.with_count(self.settings, n_clusters))
        return job.run_on(self.series, progress)

    def export(
        self,
        prefix: str | os.PathLike[str],
        *,
        anatomy: ImageLike | None = None,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> list[Path]:
        """Write PREFIX_timeseries.tsv, _frames.tsv, _connectivity.tsv and _report.html.

        The frames table has the run and frame of each row of the time series.
        The slices are drawn over `anatomy`, or else the MNI template or the run itself.
        """
        from ..figures.export import export_paths, write_findings
        from ..figures.report import Findings

        targets = export_paths(Path(prefix))
        if anatomy is None and self.parcellation.geometry.space.family == "MNI":
            anatomy = template()[0]
        background = self.inputs.runs[0] if anatomy is None else open_image(anatomy)
        require_same_space(
            background.name,
            background.geometry,
            self.parcellation.title,
            self.parcellation.geometry,
        )
        check_targets(targets, self.inputs.paths(), overwrite)
        if self.quality is None and self.settings.n_clusters > 1:
            self.assess(progress)
        findings = Findings(
            self.parcellation,
            self.clusters,
            self.homogeneity,
            self.time_series,
            self.connectivity,
            self.series.reports,
            self.settings,
            self.quality,
            self.last_sweep,
        )
        write_findings(targets, findings, background, progress)
        return targets

    def _require_two_clusters(self) -> None:
        if self.settings.n_clusters < 2:
            raise InputError("A map of one cluster has no confidence or reliability to measure.")


def inputs_of(parcellation: Parcellation, inputs: Inputs) -> Inputs:
    """The inputs with the confounds that the map was made with, if these are its runs."""
    request = Request(bold=inputs.runs, confounds=inputs.confounds or None, same_space=True)
    return request.inspecting(parcellation)


def _as_mask(inside: np.ndarray, run: BrainImage) -> BrainImage:
    return MatrixImage.of(inside, run.geometry, "of the map")
