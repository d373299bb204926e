"""DMoN clustering of a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from .. import constants
from ..progress import Progress
from ..settings import Options, Settings, option
from .base import Clustering, Method
from .modularity import GRAPH

if TYPE_CHECKING:
    from ..algorithms.features import Features
    from ..signals.series import Series
    from .base import Start

TSITSULIN = (
    "Tsitsulin A, Palowitch J, Perozzi B, Müller E (2023). Graph clustering with graph neural "
    "networks. JMLR 24(127):1-21."
)
_HEADS_UNITS = 170


class Network(Options):
    loss: Literal["normalized", "paper"] = option(
        "normalized",
        "DMoN loss",
        "The spectral loss: modularity divided by cluster size, or as in the paper, "
        "which tends to merge small networks.",
    )
    spectral_weight: float = option(1.0, "Spectral weight", "Weight of the modularity loss.", ge=0)
    orthogonality_weight: float = option(
        0.0, "Orthogonality weight", "Weight of the loss that favours crisp, equal clusters.", ge=0
    )
    cluster_weight: float | None = option(
        None,
        "Cluster weight",
        "Weight of the loss against collapse. Unset: 0, or 0.1 with the paper's loss.",
        ge=0,
    )
    steps: int = option(
        300,
        "Training steps",
        "Mini-batches to train on; fewer with many clusters.",
        ge=2,
        le=100_000,
    )
    border_passes: bool = option(
        True,
        "Border passes",
        "Refine the map that the network or the search gives, on the unsmoothed series.",
    )
    device: Literal["auto", "cpu", "cuda", "mps"] = option(
        "auto", "Device", "Where torch trains. auto takes a CUDA GPU if there is one."
    )

    @property
    def weights(self) -> tuple[float, float, float]:
        usual = 0.1 if self.loss == "paper" else 0.0
        cluster = usual if self.cluster_weight is None else self.cluster_weight
        return self.spectral_weight, self.orthogonality_weight, cluster


class DMoNSettings(Network, Settings):
    @property
    def trains_a_network(self) -> bool:
        return True


def start_for(whole: Features, settings: DMoNSettings, progress: Progress, heads: int = 1) -> Start:
    """For a run and its resamples. For parcels, the network assigns the run's small regions."""
    import numpy as np

    from ..algorithms.dmon import LossWeights, choose_device
    from ..algorithms.dmon_implicit import Training, train_assignment
    from ..algorithms.features import rescale
    from ..algorithms.kmeans import weighted_means
    from ..algorithms.labels import number_by_appearance
    from ..algorithms.merging import contract
    from ..algorithms.networks import nearest_optimum
    from ..algorithms.parcels import make_contiguous, refined_pieces, small_regions

    count, weights = settings.n_clusters, LossWeights(*settings.weights)
    device, normalized = choose_device(settings.device), settings.loss == "normalized"
    training = Training(count, weights, normalized, settings.steps, device, heads)

    def networks(features: Features, seed: int, step: Progress) -> np.ndarray:
        graph = features.smoothed, np.ones(len(whole)), whole.adjacency
        labels = number_by_appearance(train_assignment(*graph, training, seed, step))
        return nearest_optimum(features, labels, step) if settings.border_passes else labels

    if not settings.contiguous:
        return networks
    regions = small_regions(whole, max(8 * count, len(whole) // 100), progress)
    touching = contract(whole.adjacency, regions)

    def parcels(features: Features, seed: int, step: Progress) -> np.ndarray:
        rows, sizes = weighted_means(features.rows, regions)
        rescale(rows, settings.standardize)
        labels = train_assignment(rows, sizes, touching, training, seed, step)[regions]
        if settings.border_passes:
            labels = refined_pieces(features, labels, constants.OVERSPLIT * count, step)
        return make_contiguous(features, labels, count, step)

    return parcels


def heads_for(settings: DMoNSettings) -> int:
    """Networks of a real run have many optima, and one head in several finds the best.

    The best of the paper's loss is no aim, since it merges small networks.
    """
    if settings.contiguous or settings.loss == "paper":
        return 1
    return max(1, min(constants.DMON_HEADS, _HEADS_UNITS // settings.n_clusters))


def describe_training(settings: DMoNSettings, heads: int = 1) -> str:
    spectral, orthogonality, cluster = settings.weights
    loss = "the size-normalised" if settings.loss == "normalized" else "the paper's"
    items = "small regions of alike voxels" if settings.contiguous else "voxels"
    sentences = [
        f"A DMoN network (Tsitsulin et al., 2023) was trained to assign "
        f"{items} to {settings.n_clusters} clusters, for at most {settings.steps} steps, "
        f"on {loss} modularity loss (weight "
        f"{spectral:g}; orthogonality {orthogonality:g}; cluster {cluster:g}).",
    ]
    if heads > 1:
        sentences.append(f"Of its {heads} output heads, that with the lowest loss was kept.")
    if settings.contiguous:
        refining = ", with their borders refined on the way" if settings.border_passes else ""
        sentences.append(f"Its pieces were merged into parcels by Ward's criterion{refining}.")
    elif settings.border_passes:
        sentences.append("Voxels then moved to their nearest cluster.")
    return " ".join(sentences)


def device_of(settings: Network, progress: Progress) -> str:
    progress("Loading torch", 0)
    from ..algorithms.dmon import choose_device
    from ..errors import InputError

    if not any(settings.weights):
        raise InputError("At least one of DMoN's loss weights must be above zero.")
    return choose_device(settings.device).type


def run(series: Series, settings: DMoNSettings, progress: Progress) -> Clustering:
    from .stages import features_of, refined

    features, heads = features_of(series, settings, progress), heads_for(settings)
    device = device_of(settings, progress)
    labels = start_for(features, settings, progress, heads)(features, settings.seed, progress)
    description = f"{GRAPH} {describe_training(settings, heads)}"
    start = Clustering(labels, description, [TSITSULIN], {"device": device})
    return refined(features, start, settings, progress) if settings.border_passes else start


METHOD = Method("dmon", "Train a deep modularity network to assign voxels.", DMoNSettings, run)
