"""Modularity clustering of a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import ValidationInfo, field_validator

from ..progress import Progress
from ..settings import ClusterCount, Settings, option
from .base import Clustering, Method

if TYPE_CHECKING:
    import numpy as np

    from ..algorithms.voxels import Voxels
    from ..signals.series import Series
    from .base import Clusterer

NEWMAN = "Newman MEJ (2006). Modularity and community structure in networks. PNAS 103:8577-8582."
GRAPH = (
    "Voxels were joined by weights (1 + r) / 2, for correlations r of their leading components, "
    "in a graph whose null model discounts the global signal."
)
BORDERS = (
    "Single voxels were then moved, on the unsmoothed series, under size-normalised modularity "
    "(on this graph, the k-means objective) with a bonus for agreeing with their neighbours."
)
CENTRAL = (
    "Unless that map fitted clearly better, it gave way to the one that agreed best with other "
    "local optima, from random starts. "
)
PIECES = "Disconnected pieces were merged into touching parcels by Ward's criterion."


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


def fixed_count(voxels: Voxels, settings: Settings, progress: Progress) -> np.ndarray:
    from ..algorithms.fixed_count import networks, parcels, small_regions

    count = settings.n_clusters
    if settings.contiguous:
        return parcels(voxels, small_regions(voxels, count, progress), count, progress)
    return networks(voxels, count, settings.seed, progress)


def for_resamples(whole: Voxels, settings: Settings, progress: Progress) -> Clusterer:
    """Parcels start from the small regions of the whole run, which take the longest to find."""
    from ..algorithms.fixed_count import networks, parcels, small_regions

    count = settings.n_clusters
    if not settings.contiguous:
        return lambda voxels, seed, step: networks(
            voxels, count, seed, step, resample=voxels is not whole
        )
    regions = small_regions(whole, count, progress)
    return lambda voxels, _seed, step: parcels(voxels, regions, count, step)


def describe_fixed_count(settings: Settings, *, resampled: bool = False) -> str:
    if settings.contiguous:
        return (
            f"Touching voxels were merged into {settings.n_clusters} connected parcels, each time "
            "where size-normalised modularity fell least, which is Ward's criterion. "
            f"{BORDERS} {PIECES}"
        )
    from ..algorithms.optima import MOST_CLUSTERS

    central = "" if settings.n_clusters > MOST_CLUSTERS else CENTRAL
    if central and resampled:
        central = f"For the run itself, and in a region of up to 1,000 items: {central}"
    return (
        "Groups were split by the leading eigenvector of their modularity matrix (Newman, 2006), "
        f"with the null model fitted afresh in each, up to {2 * settings.n_clusters} groups, "
        f"which were merged back to {settings.n_clusters}. {central}{BORDERS}"
    )


def run(series: Series, settings: ModularitySettings, progress: Progress) -> Clustering:
    from .features import voxels_of

    voxels = voxels_of(series, settings, progress)
    if settings.n_clusters != "auto":
        labels = fixed_count(voxels, settings, progress)
        path = "merging of touching regions" if settings.contiguous else "split, merge and move"
        description = f"{GRAPH} {describe_fixed_count(settings)}"
        return Clustering(labels, description, [NEWMAN], {"path": path})

    from ..algorithms.graphs import CorrelationGraph
    from ..algorithms.modularity import split_recursively
    from .significance import NoiseTest

    test = NoiseTest(series, settings, progress)
    graph = CorrelationGraph(voxels.smooth)
    labels, splits = split_recursively(graph, settings.refine, test.divides, progress)
    description = (
        f"{GRAPH} Groups were split recursively by the leading eigenvector of their modularity "
        f"matrix (Newman, 2006){', with fine-tuning,' if settings.refine else ''} for as long as a "
        "split raised modularity and, in held-out frames, beat noise of the same smoothness."
    )
    notes = [] if splits else ["No split is better than noise, so the map has one cluster."]
    return Clustering(labels, description, [NEWMAN], {"path": "Newman's recursion"}, notes, splits)


METHOD = Method("modularity", "Split voxels by Newman's modularity.", ModularitySettings, run)
