"""`inspect`, which gathers the questions about a map for a script."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.confidence import confidence_map
from ..analysis.correlation import correlation_map
from ..analysis.editing import reassign, split
from ..analysis.measuring import MeasuredMap
from ..analysis.quality import Quality, assess
from ..analysis.sweep import Sweep, sweep
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike
from ..io.tables import ConfoundsLike
from ..progress import Progress, reporting, silent
from ..results.labelmap import Cluster
from ..results.parcellation import Parcellation
from ..results.storage import MapLike, load
from ..signals.series import Series
from .exporting import check_export, export
from .inspection import map_at, measure, read_brain
from .request import Request, Runs


def inspect(
    labels: MapLike,
    bold: Runs,
    *,
    confounds: ConfoundsLike = None,
    surface: MeshPaths | None = None,
    same_space: bool = False,
    progress: Progress | bool = True,
    **options: Any,
) -> Inspection:
    """Inspect any map, ours or an atlas on any grid, with its runs.

    Parameters
    ----------
    labels : Parcellation, path or image
    bold : path or image, or a list of them
    confounds : path, data frame or array, or a list with one for each run, optional
        Without them, those saved with the map or found beside the runs.
    surface : two paths, optional
        The left and the right mesh of surface data.
    same_space : bool
        Vouch that a map and runs on other grids, of unknown space, are in one space.
    progress : bool or callable
    **options
        Settings of the cleaning, which override those saved with the map.

    Returns
    -------
    Inspection

    Examples
    --------
    >>> print(inspect("networks_dseg.nii.gz", "bold.nii.gz").assess())  # doctest: +SKIP
    """
    parcellation = load(labels, surface=surface)
    request = Request(bold=bold, confounds=confounds, surface=surface, same_space=same_space)
    inputs = request.inspecting(parcellation)
    with reporting(progress) as report:
        measured = measure(parcellation, inputs, options, report)
    if measured.coverage_note:
        warnings.warn(measured.coverage_note, stacklevel=2)
    return Inspection(measured)


class Inspection:
    """A map with its runs. It remembers its last verdict and sweep for the report.

    Arrays over clusters are in the order of `clusters`, which is that of their labels.

    Attributes
    ----------
    time_series : ndarray
        Frames x clusters: the mean cleaned signal of the items that have one, in the data's units.
    coverage : ndarray
        The share of each cluster's items that have a signal.
    homogeneity : ndarray
        The mean correlation between two items of each cluster.
    connectivity : ndarray
        Pearson correlations between the time series.
    """

    def __init__(self, measured: MeasuredMap) -> None:
        self.measured = measured
        self.time_series, self.coverage = measured.time_series, measured.coverage
        self.homogeneity, self.connectivity = measured.homogeneity, measured.connectivity
        self.quality: Quality | None = None
        self.last_sweep: Sweep | None = None

    @property
    def parcellation(self) -> Parcellation:
        """The map."""
        return self.measured.parcellation

    @property
    def clusters(self) -> list[Cluster]:
        """The label, name, colour, size and centre of each."""
        return self.measured.clusters

    def summary(self) -> str:
        """Which frames and items the figures rest on."""
        return self.measured.summary()

    def with_tree(self) -> Parcellation:
        """The map with a tree of splits, for `cut`: its own, or one built over it."""
        return self.measured.with_tree()

    @cached_property
    def _brain(self) -> Series:
        return read_brain(self.measured)

    def correlation_map(
        self, *, label: int | None = None, position: Sequence[float] | None = None
    ) -> np.ndarray:
        """Each item's correlation with a cluster's mean, or with the item at (x, y, z) in mm."""
        values = correlation_map(self.measured, self._brain, label=label, position=position)
        return self.measured.series.geometry.to_array(values)

    def confidence(self, progress: Progress = silent) -> np.ndarray:
        """For each item of the runs, the chance that its cluster fits it best."""
        return self.measured.series.geometry.to_array(confidence_map(self.measured, progress))

    def assess(self, progress: Progress = silent) -> Quality:
        """The verdict on these labels, with each figure beside its baseline."""
        self.quality = assess(self.measured, progress)
        return self.quality

    def sweep(self, counts: Iterable[int] | None = None, progress: Progress = silent) -> Sweep:
        """Reliability at other numbers of clusters: by default 2 to 25, or around the map's."""
        self.last_sweep = sweep(self.measured, counts, progress)
        return self.last_sweep

    def map_at(self, n_clusters: int, progress: Progress = silent) -> Parcellation:
        """The map that a sweep's point stands for, made from all frames."""
        return map_at(self.measured, n_clusters, progress)

    def split(
        self,
        label: int,
        n_clusters: int,
        method: str = "modularity",
        *,
        progress: Progress = silent,
        **options: Any,
    ) -> Parcellation:
        """The map with one cluster divided, by a method with these `options`.

        The largest part keeps the cluster's number, name and colour.
        """
        return split(self.measured, label, n_clusters, method, progress, **options)

    def reassign(self, labels: int | Iterable[int], *, progress: Progress = silent) -> Parcellation:
        """The map without these clusters, whose items go to the others that they are most like."""
        return reassign(self.measured, labels, progress)

    def export(
        self,
        prefix: str | os.PathLike[str],
        *,
        anatomy: ImageLike | None = None,
        confidence: bool = False,
        overwrite: bool = False,
        progress: Progress = silent,
    ) -> list[Path]:
        """Write the tables, the report and lookup tables, with names that start with `prefix`.

        The verdict is found first, if it has not been. With `confidence`, its map is written too.
        The slices are drawn over `anatomy`, or else the MNI template or the run itself.
        """
        check_export(
            self.measured, prefix, anatomy=anatomy, confidence=confidence, overwrite=overwrite
        )
        if self.quality is None and self.measured.settings.n_clusters > 1:
            self.assess(progress)
        return export(
            self.measured,
            prefix,
            quality=self.quality,
            sweep=self.last_sweep,
            anatomy=anatomy,
            confidence=confidence,
            overwrite=overwrite,
            progress=progress,
        )
