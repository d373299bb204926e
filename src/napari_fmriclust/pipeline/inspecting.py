"""`inspect`, which gathers the questions about a map for a script."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis.artefacts import Artefacts, find_artefacts
from ..analysis.comparison import NoOverlap, compare
from ..analysis.confidence import confidence_map
from ..analysis.correlation import correlation_map
from ..analysis.editing import reassign, split
from ..analysis.findings import Findings
from ..analysis.fingerprints import Fingerprints, fingerprints
from ..analysis.quality import Quality, assess
from ..analysis.sweep import Sweep, sweep
from ..errors import warn_of
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike
from ..io.tables import ConfoundsLike
from ..progress import Progress, reporting
from ..results.parcellation import Parcellation
from ..results.storage import MapLike, load
from ..signals.series import Series
from .exporting import Extras, export
from .map_runs import map_at, measure, read_brain
from .request import Request, Runs


def inspect(
    labels: MapLike,
    bold: Runs,
    *,
    confounds: ConfoundsLike = None,
    target: ImageLike | None = None,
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
    target : path, image or "brain", optional
        Judge a region's map by its connectivity with this. A map that was made so knows its own.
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
    request = Request(
        bold=bold, confounds=confounds, target=target, surface=surface, same_space=same_space
    )
    with reporting(progress) as report:
        return Inspection(parcellation, replace(request, options=options, progress=report))


class Inspection:
    """A map with its runs. It remembers its last verdict and sweep for the report.

    `inspect` makes it. Arrays over clusters are in the order of `clusters`, which is that of their
    labels. A method's `progress` is called with a stage's name and the fraction that is done, and
    may raise `Cancelled`.

    Attributes
    ----------
    parcellation : Parcellation
        The map.
    clusters : list
        The label, name, colour, size and centre of each.
    time_series : ndarray
        Frames x clusters: the mean cleaned signal of the items that have one, in the data's units.
    coverage : ndarray
        The share of each cluster's items that have a signal.
    homogeneity : ndarray
        The mean correlation between two items of each cluster.
    connectivity : ndarray
        Pearson correlations between the time series.
    """

    def __init__(self, found: Parcellation, request: Request) -> None:
        measured = measure(found, request.inspecting(found), request.options, request.progress)
        warn_of(filter(None, [measured.coverage_note]))
        self.measured, self._same_space = measured, request.same_space
        self.parcellation, self.clusters = measured.parcellation, measured.clusters
        self.time_series, self.coverage = measured.time_series, measured.coverage
        self.homogeneity, self.connectivity = measured.homogeneity, measured.connectivity
        self.quality: Quality | None = None
        self.last_sweep: Sweep | None = None

    @cached_property
    def artefacts(self) -> Artefacts:
        """Each cluster's `motion`, `edge` and `fast` shares, and if it is `likely` an artefact."""
        return find_artefacts(self.measured)

    def summary(self) -> str:
        """Which frames and items the figures rest on, and which clusters are likely artefacts."""
        return f"{self.measured.summary()} {self.artefacts.note(self.measured.numbers)}".strip()

    def with_tree(self) -> Parcellation:
        """The map with a tree of splits, for `cut`: its own, or one built over it."""
        return self.measured.with_tree()

    @cached_property
    def _brain(self) -> Series:
        return read_brain(self.measured)

    def correlation_map(
        self, *, label: int | None = None, position: Sequence[float] | None = None
    ) -> np.ndarray:
        """Each item's correlation with a seed, in the shape of the runs' own frames.

        Parameters
        ----------
        label : int, optional
            The seed is this cluster's mean signal.
        position : (x, y, z), optional
            The seed is the item at this place, in mm.
        """
        values = correlation_map(self.measured, self._brain, label=label, position=position)
        return self.measured.series.geometry.to_array(values)

    def fingerprints(self, atlas: MapLike) -> Fingerprints:
        """The mean of each cluster's correlation map over each of an atlas's networks.

        Parameters
        ----------
        atlas : Parcellation, path or image
            On any grid of the runs' space.
        """
        return fingerprints(self.measured, self._brain, atlas, same_space=self._same_space)

    def confidence(self, progress: Progress | bool = False) -> np.ndarray:
        """For each item of the runs, the chance that its cluster fits it best.

        Parameters
        ----------
        progress : callable
        """
        with reporting(progress) as report:
            return self.measured.series.geometry.to_array(confidence_map(self.measured, report))

    def assess(self, progress: Progress | bool = False) -> Quality:
        """The verdict on these labels, with each figure beside its baseline.

        Parameters
        ----------
        progress : callable
        """
        with reporting(progress) as report:
            self.quality = assess(self.measured, report)
        return self.quality

    def sweep(
        self, counts: Iterable[int] | None = None, progress: Progress | bool = False
    ) -> Sweep:
        """Reliability at other numbers of clusters.

        Parameters
        ----------
        counts : list of int, optional
            By default 2 to 25 or, for parcels, a quarter to four times the map's count.
        progress : callable
        """
        with reporting(progress) as report:
            self.last_sweep = sweep(self.measured, counts, report)
        return self.last_sweep

    def map_at(self, n_clusters: int, progress: Progress | bool = False) -> Parcellation:
        """The map that a sweep's point stands for, made from all frames.

        Parameters
        ----------
        n_clusters : int
        progress : callable
        """
        with reporting(progress) as report:
            return map_at(self.measured, n_clusters, report)

    def split(
        self,
        label: int,
        n_clusters: int,
        method: str = "modularity",
        *,
        progress: Progress | bool = False,
        **options: Any,
    ) -> Parcellation:
        """The map with one cluster divided. The largest part keeps its number, name and colour.

        Parameters
        ----------
        label : int
            The cluster to divide.
        n_clusters : int
            The number of parts.
        method : {"modularity", "dmon", "consensus"}
        progress : callable
        **options
            The method's settings, as for `cluster`.
        """
        with reporting(progress) as report:
            return split(self.measured, label, n_clusters, method, report, **options)

    def reassign(
        self, labels: int | Iterable[int], *, progress: Progress | bool = False
    ) -> Parcellation:
        """The map without these clusters, whose items go to the others that they are most like.

        Parameters
        ----------
        labels : int or list of int
        progress : callable
        """
        with reporting(progress) as report:
            return reassign(self.measured, labels, report)

    def export(
        self,
        prefix: str | os.PathLike[str],
        *,
        anatomy: ImageLike | None = None,
        atlas: MapLike | None = None,
        confidence: bool = False,
        connectivity_maps: bool | None = None,
        overwrite: bool = False,
        progress: Progress | bool = False,
    ) -> list[Path]:
        """Write the tables, the report and lookup tables. The verdict is found first.

        Parameters
        ----------
        prefix : path
            What the names of the files start with.
        anatomy : path or image, optional
            The background of the slices. Without one, the MNI template or the run itself.
        atlas : Parcellation, path or image, optional
            Adds the fingerprints over its networks, and the overlap with it if there is any.
        confidence : bool
            Also write the confidence map.
        connectivity_maps : bool, optional
            Also write and show each cluster's correlation with the whole brain. By default only
            for a map that was made by connectivity.
        overwrite : bool
        progress : bool or callable

        Returns
        -------
        list of Path
            The files written.
        """
        found = Findings(
            measured=self.measured,
            artefacts=self.artefacts,
            quality=self.quality,
            sweep=self.last_sweep,
        )
        if atlas is not None:
            atlas = load(atlas)
            found = replace(found, fingerprints=self.fingerprints(atlas), brain=self._brain)
            with suppress(NoOverlap):
                comparison = compare(self.parcellation, atlas, same_space=self._same_space)
                found = replace(found, comparison=comparison)
        if connectivity_maps is None:
            connectivity_maps = self.measured.inputs.target is not None
        extras = Extras(confidence, connectivity_maps, fingerprints=atlas is not None)
        spared = atlas.as_input if atlas else []
        with reporting(progress) as report:
            found, files = export(found, prefix, extras, anatomy, spared, overwrite, report)
        self.quality = found.quality
        return files
