"""Modularity clustering of a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import ValidationInfo, field_validator

from .. import constants
from ..progress import Progress
from ..settings import ClusterCount, Settings, option
from .base import Clustering, Method

if TYPE_CHECKING:
    from ..algorithms.features import Features
    from ..signals.series import Series
    from .base import Start

NEWMAN = "Newman MEJ (2006). Modularity and community structure in networks. PNAS 103:8577-8582."
GRAPH = (
    "The series formed a graph with weights (1 + r) / 2, where r is the correlation of their "
    "leading components; its null model discounts the global signal."
)


class ModularitySettings(Settings):
    n_clusters: ClusterCount | Literal["auto"] = option(  # type: ignore[assignment]
        7, "Clusters", "The number of clusters, or auto to split while a split beats noise."
    )
    refine: bool = option(
        True, "Fine-tune splits", "With auto, move single voxels after each split."
    )

    @field_validator("n_clusters")
    @classmethod
    def _parcels_need_a_count(cls, value: object, info: ValidationInfo) -> object:
        if value == "auto" and info.data.get("contiguous"):
            raise ValueError("should be a number for contiguous parcels")
        return value


def start_for(whole: Features, settings: Settings, progress: Progress) -> Start:
    """For a run and its resamples. Parcels share the run's small regions, which take longest."""
    from ..algorithms.networks import split_and_merge
    from ..algorithms.parcels import make_contiguous, nearly_parcels

    count = settings.n_clusters
    if not settings.contiguous:
        # The resamples of a small region can afford to compare optima too, and need to.
        few = min(constants.OPTIMA, constants.OPTIMA * 1000 // len(whole))
        return lambda features, seed, step: (
            split_and_merge(features, count, seed, step)
            if features is whole
            else split_and_merge(features, count, seed, step, most_optima=few)
        )
    regions = nearly_parcels(whole, count, progress)
    return lambda features, _seed, step: make_contiguous(features, regions, count, step)


def describe_start(settings: Settings) -> str:
    count = settings.n_clusters
    if settings.contiguous:
        return (
            f"Touching voxels were merged into {count} connected parcels, each time where "
            "size-normalised modularity fell least, which is Ward's criterion."
        )
    return (
        "Groups were split by the leading eigenvector of their modularity matrix (Newman, 2006), "
        f"with the null model fitted afresh in each, up to {constants.OVERSPLIT * count} groups, "
        f"which were merged back to {count}. That solution was kept if it fitted clearly better "
        "than the consensus of local optima from random starts, which was taken otherwise."
    )


def run(series: Series, settings: ModularitySettings, progress: Progress) -> Clustering:
    from .stages import features_of, refined

    features = features_of(series, settings, progress)
    if settings.n_clusters != "auto":
        labels = start_for(features, settings, progress)(features, settings.seed, progress)
        path = "merging of touching regions" if settings.contiguous else "split, merge and move"
        start = Clustering(labels, f"{GRAPH} {describe_start(settings)}", [NEWMAN], {"path": path})
        return refined(features, start, settings, progress)

    from ..algorithms.graphs import CorrelationGraph
    from ..algorithms.modularity import split_recursively
    from .significance import NoiseTest

    test = NoiseTest(series, settings, progress)
    graph = CorrelationGraph(features.smoothed)
    labels, splits = split_recursively(graph, settings.refine, test.divides, progress)
    description = (
        f"{GRAPH} Groups were split recursively by the leading eigenvector of their modularity "
        f"matrix (Newman, 2006){', with fine-tuning,' if settings.refine else ''} for as long as a "
        "split raised modularity and, in held-out frames, beat noise of the same smoothness."
    )
    notes = [] if splits else ["No split is better than noise, so the map has one cluster."]
    return Clustering(labels, description, [NEWMAN], {"path": "Newman's recursion"}, notes, splits)


METHOD = Method("modularity", "Split voxels by Newman's modularity.", ModularitySettings, run)
