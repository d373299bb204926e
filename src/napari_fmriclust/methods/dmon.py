"""DMoN clustering of a run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ..progress import Progress
from ..settings import Options, Settings, option
from .base import Clustering, Method
from .modularity import BORDERS, GRAPH, PIECES

if TYPE_CHECKING:
    import numpy as np

    from ..algorithms.voxels import Voxels
    from ..signals.series import Series
    from .base import Clusterer

TSITSULIN = (
    "Tsitsulin A, Palowitch J, Perozzi B, Müller E (2023). Graph clustering with graph neural "
    "networks. JMLR 24(127):1-21."
)
_MOST_HEADS, _HEADS_UNITS = 24, 170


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
        "After training, move single voxels, at last on the unsmoothed series.",
    )
    device: Literal["auto", "cpu", "cuda", "mps"] = option(
        "auto", "Device", "Where torch trains. auto takes a GPU if there is one."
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


def clusterer(
    whole: Voxels, settings: DMoNSettings, progress: Progress, heads: int = 1
) -> Clusterer:
    """For parcels, the network assigns the small regions of the whole run."""
    from ..algorithms.contiguity import supervoxels

    count = max(8 * settings.n_clusters, len(whole) // 100)
    regions = supervoxels(whole, count, progress) if settings.contiguous else None
    return lambda voxels, seed, step: _train(voxels, regions, settings, seed, heads, step)


def _train(
    voxels: Voxels,
    regions: np.ndarray | None,
    settings: DMoNSettings,
    seed: int,
    heads: int,
    progress: Progress,
) -> np.ndarray:
    import numpy as np

    from ..algorithms.contiguity import make_contiguous, settle_parcels
    from ..algorithms.dmon import LossWeights, choose_device
    from ..algorithms.dmon_implicit import Training, train_assignment
    from ..algorithms.fixed_count import refined
    from ..algorithms.labels import cluster_means, number_by_appearance
    from ..algorithms.merging import contract
    from ..algorithms.rows import rescale

    count = settings.n_clusters
    training = Training(
        LossWeights(*settings.weights),
        settings.loss == "normalized",
        settings.steps,
        choose_device(settings.device),
        seed,
        heads,
    )
    if regions is None:
        labels = train_assignment(
            voxels.smooth, np.ones(len(voxels)), voxels.adjacency, count, training, progress
        )
        labels = number_by_appearance(labels)
        return refined(voxels, labels, progress) if settings.border_passes else labels
    rows, sizes = cluster_means(voxels.sharp, regions)
    rescale(rows, settings.standardize)
    touching = contract(voxels.adjacency, regions)
    labels = train_assignment(rows, sizes, touching, count, training, progress)[regions]
    parcels = make_contiguous(voxels, labels, count, progress)
    return settle_parcels(voxels, parcels, count, progress) if settings.border_passes else parcels


def heads_for(settings: DMoNSettings) -> int:
    """Networks of a real run have many optima, and one head in several finds the best.

    The best of the paper's loss is no aim, since it merges small networks.
    """
    if settings.contiguous or settings.loss == "paper":
        return 1
    return max(1, min(_MOST_HEADS, _HEADS_UNITS // settings.n_clusters))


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
    if settings.border_passes:
        sentences.append(BORDERS)
    if settings.contiguous:
        sentences.append(PIECES)
    return " ".join(sentences)


def device_of(settings: Network, progress: Progress) -> str:
    progress("Loading torch", 0)
    from ..algorithms.dmon import choose_device
    from ..errors import InputError

    if not any(settings.weights):
        raise InputError("At least one of DMoN's loss weights must be above zero.")
    return choose_device(settings.device).type


def run(series: Series, settings: DMoNSettings, progress: Progress) -> Clustering:
    from .features import voxels_of

    voxels = voxels_of(series, settings, progress)
    device = device_of(settings, progress)
    labels = clusterer(voxels, settings, progress, heads_for(settings))(
        voxels, settings.seed, progress
    )
    description = f"{GRAPH} {describe_training(settings, heads_for(settings))}"
    return Clustering(labels, description, [TSITSULIN], {"device": device})


METHOD = Method("dmon", "Train a deep modularity network to assign voxels.", DMoNSettings, run)
