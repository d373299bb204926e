"""Consensus of the clusterings of resampled runs."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from ..parallel import in_parallel
from ..progress import Progress
from ..settings import MapKind, Options, Settings, option
from . import dmon, modularity
from .base import Clustering, Method

if TYPE_CHECKING:
    from ..algorithms.consensus import Consensus
    from ..signals.series import Series

STREHL = (
    "Strehl A, Ghosh J (2002). Cluster ensembles: a knowledge reuse framework for combining "
    "multiple partitions. JMLR 3:583-617."
)


class Search(Options):
    max_iter: int = option(100, "Most sweeps", "Stop the ANMI search after this many sweeps.", ge=1)
    window: int | None = option(
        None,
        "Label window",
        "Try only labels within this distance of a voxel's own. Unset: try them all.",
        ge=1,
    )


class CombineSettings(Search, MapKind):
    pass


class Resampling(Options):
    n_resamples: int = option(
        20, "Resamples", "Block-bootstrap resamples to cluster.", ge=2, le=1000
    )
    base_method: Literal["modularity", "dmon", "both"] = option(
        "modularity", "Cluster each by", "The method for the resamples; both takes turns."
    )


class ConsensusSettings(dmon.DMoNSettings, Search, Resampling, Settings):
    @property
    def trains_a_network(self) -> bool:
        return self.base_method != "modularity"


def as_clustering(
    found: Consensus, opening: str, references: list[str], **figures: str
) -> Clustering:
    """`opening` says where the maps came from."""
    ending = "converged" if found.converged else "stopped at its limit"
    description = (
        f"{opening} were combined by a greedy search for the map with the highest weighted average "
        f"normalised mutual information with them (ANMI; Strehl and Ghosh, 2002), which {ending} "
        f"after {found.sweeps} {'sweeps' if found.sweeps > 1 else 'sweep'} at {found.anmi:.3f}."
    )
    return Clustering(
        found.labels,
        description,
        [*references, STREHL],
        {"anmi": found.anmi, "sweeps": found.sweeps, "converged": found.converged, **figures},
        [] if found.converged else ["The ANMI search stopped at max_iter, before it converged."],
        agreement=found.agreement,
    )


def run(series: Series, settings: ConsensusSettings, progress: Progress) -> Clustering:
    import numpy as np

    from ..algorithms.consensus import agreement_with, search_consensus
    from ..algorithms.mixture import refine
    from ..signals.features.components import block_bootstrap
    from .stages import features_of, features_of_resample, refined

    whole = features_of(series, settings, progress)
    bases, sentences, references, figures = [], [], [], {}
    if settings.base_method != "dmon":
        bases.append(modularity.start_for(whole, settings, progress))
        sentences.append(modularity.describe_start(settings))
        references.append(modularity.NEWMAN)
    if settings.trains_a_network:
        figures["device"] = dmon.device_of(settings, progress)
        bases.append(dmon.start_for(whole, settings, progress))
        sentences.append(dmon.describe_training(settings))
        references.append(dmon.TSITSULIN)

    count, random = settings.n_resamples, np.random.default_rng(settings.seed)
    repeats = block_bootstrap(series, count, random)
    seeds = [settings.seed, *random.integers(2**31, size=count)]
    maps = np.empty((series.n_voxels, count + 1), np.int32)

    def cluster(index: int, step: Progress) -> None:
        # The run's own map is usually the most typical input, and so a steady start.
        features = features_of_resample(series, settings, repeats[index - 1]) if index else whole
        labels = bases[index % len(bases)](features, int(seeds[index]), step)
        if settings.contiguous and settings.border_passes:
            # All are made of the same small regions, and would not differ at a border otherwise.
            labels = refine(features, labels, contiguous=True, progress=step)[0]
        maps[:, index] = labels

    # Each resample at work holds its own components.
    in_parallel(cluster, range(count + 1), progress, "Clustering resamples", most_threads=4)
    found = search_consensus(
        maps,
        max_iter=settings.max_iter,
        window=settings.window,
        seed=settings.seed,
        constrain=(lambda start: (start, series.domain.neighbours))
        if settings.contiguous
        else None,
        progress=progress,
    )
    how = " Every second resample was clustered otherwise. ".join(sentences)
    opening = (
        f"The run and {count} balanced circular block-bootstrap resamples of its frames were each "
        f"clustered as follows. {modularity.GRAPH} {how} The maps"
    )
    start = as_clustering(found, opening, references, **figures)
    if not settings.border_passes:
        return start
    result = refined(whole, start, settings, progress)
    result.figures["anmi"], agreement = agreement_with(maps, np.ones(count + 1), result.labels)
    return replace(result, agreement=agreement)


METHOD = Method("consensus", "Combine the clusterings of resampled runs.", ConsensusSettings, run)
