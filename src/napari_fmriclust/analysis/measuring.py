"""A map together with the cleaned series of its items."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..methods import METHODS
from ..results.labelmap import Cluster
from ..results.parcellation import Parcellation
from ..results.prose import frames_sentence
from ..results.scores import ClusterSums, standardized
from ..settings import Settings
from ..signals.inputs import Inputs
from ..signals.series import RunReport, Series


@dataclass(frozen=True, eq=False)
class MeasuredMap:
    """What every question about a map and its runs starts from. It never changes.

    Arrays over clusters are in the order of `numbers`.
    """

    parcellation: Parcellation
    inputs: Inputs = field(repr=False)
    settings: Settings = field(repr=False)  # the cleaning, and the map's count and kind
    on_run: np.ndarray = field(repr=False)  # the labels, for each item of the runs' geometry
    scores: ClusterSums = field(repr=False)
    clusters: list[Cluster] = field(repr=False)
    time_series: np.ndarray = field(repr=False)  # frames x clusters, in the data's own units

    def renamed(self, parcellation: Parcellation) -> MeasuredMap:
        """These figures for a map with the same labels, and other names or colours."""
        name, color = parcellation.name_of, parcellation.color_of
        clusters = [
            each._replace(name=name(each.label), color=color(each.label)) for each in self.clusters
        ]
        return replace(self, parcellation=parcellation, clusters=clusters)

    @property
    def series(self) -> Series:
        return self.scores.series

    @cached_property
    def numbers(self) -> np.ndarray:
        return np.array([cluster.label for cluster in self.clusters])

    @cached_property
    def homogeneity(self) -> np.ndarray:
        return self.scores.homogeneities()

    @cached_property
    def coverage(self) -> np.ndarray:
        """The share of each cluster's items that have a signal. Beyond the runs, none has."""
        geometry, values = self.series.geometry, self.parcellation.values
        reached = geometry.resample(np.ones(geometry.size, np.uint8), self.parcellation.geometry)
        in_view = self._sizes(values[reached > 0]) / [each.size for each in self.clusters]
        return in_view * self.scores.sizes / np.maximum(self._sizes(self.on_run), 1)

    def _sizes(self, labels: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.numbers, labels[labels > 0])
        return np.bincount(places, minlength=len(self.numbers))

    @cached_property
    def connectivity(self) -> np.ndarray:
        """Pearson correlations between the clusters' time series, each run centred by itself."""
        unit = standardized(self.time_series)
        return (unit.T @ unit).clip(-1, 1)

    @property
    def as_made(self) -> bool:
        """Whether one of our methods made these very labels from these very series.

        A record can outlive its labels, so they must still have the score that it holds.
        """
        record = self.parcellation.record
        recorded = record.figures.get("homogeneity")
        return (
            record.method in METHODS
            and recorded is not None
            and abs(recorded - self.scores.homogeneity()) < 1e-5
        )

    def summary(self) -> str:
        """Which frames and items the figures rest on."""
        made_from, reports = self.parcellation.record.runs, self.series.reports
        sentences = []
        positions = [*map(self.parcellation.record.position_of, self.inputs.runs)]
        if made_from and all(position is None for position in positions):
            sentences.append("The map was made from other runs.")
        if any(run.confounds for run in made_from) and not any(run.confounds for run in reports):
            sentences.append("Its runs had confounds regressed, and these have none.")
        for position, report in zip(positions, reports, strict=True):
            if position is not None:
                sentences += _differences(made_from[position], report)
        sentences.append(frames_sentence(reports))
        if self.coverage_note:
            sentences.append(self.coverage_note)
        return " ".join(sentences)

    @property
    def coverage_note(self) -> str:
        poor = np.count_nonzero(self.coverage < 0.5)
        if not poor:
            return ""
        return (
            f"In {poor} of the {len(self.numbers)} clusters, under half of the "
            f"{self.series.geometry.noun} have a signal."
        )

    def with_tree(self) -> Parcellation:
        """The map with a tree of splits, for `cut`: its own, or one built over it."""
        record = self.parcellation.record
        if record.splits:
            return self.parcellation
        tree = self.scores.tree(self.settings.contiguous)
        splits = [(int(self.numbers[parent]), int(self.numbers[child])) for parent, child in tree]
        return replace(self.parcellation, record=record.model_copy(update={"splits": splits}))

    def require_two_clusters(self) -> None:
        if self.settings.n_clusters < 2:
            raise InputError("A map of one cluster has no confidence or reliability to measure.")


def _differences(then: RunReport, now: RunReport) -> list[str]:
    """Where the cleaning of a map's own run is not the one that its record describes."""
    if (then.censored, then.degrees_of_freedom) != (now.censored, now.degrees_of_freedom):
        return [
            f"The cleaning of {now.name} differs from the recorded one, which kept "
            f"{len(then.kept)} frames with {then.degrees_of_freedom} degrees of freedom."
        ]
    if now.overruled:
        return [
            f"Today's cleaning of {now.name} differs from the recorded one in {now.overruled} of "
            "its frames; the recorded frames were used."
        ]
    return []
