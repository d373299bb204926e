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

TSITSULIN = (
    "Tsitsulin A, Palowitch J, Perozzi B, Müller E (2023). Graph clustering with graph neural "
    "networks. JMLR 24(127):1-21."
)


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
        300, "Training steps", "Mini-batches of 2,048 to train on.", ge=2, le=100_000
    )
    border_passes: bool = option(
        True, "Border passes", "After training, settle the borders on the unsmoothed series."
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


def train(voxels: Voxels, settings: DMoNSettings, seed: int, progress: Progress) -> np.ndarray:
    import numpy as np

    from ..algorithms.contiguity import make_contiguous, settle_parcels, supervoxels
    from ..algorithms.dmon import LossWeights, choose_device
    from ..algorithms.dmon_implicit import Training, train_assignment
    from ..algorithms.fixed_count import settle_networks
    from ..algorithms.labels import cluster_means, number_by_appearance
    from ..algorithms.merging import contract
    from .features import rescale

    count = settings.n_clusters
    training = Training(
        LossWeights(*settings.weights),
        settings.loss == "normalized",
        settings.steps,
        choose_device(settings.device),
        seed,
    )
    if not settings.contiguous:
        labels = train_assignment(
            voxels.smooth, np.ones(len(voxels)), voxels.adjacency, count, training, progress
        )
        labels = number_by_appearance(labels)
        return settle_networks(voxels, labels, progress) if settings.border_passes else labels
    regions = supervoxels(voxels, max(8 * count, len(voxels) // 100), progress)
    means, sizes = cluster_means(voxels.sharp, regions)
    rows, touching = rescale(means, settings.standardize), contract(voxels.adjacency, regions)
    labels = train_assignment(rows, sizes, touching, count, training, progress)[regions]
    parcels = make_contiguous(voxels, labels, count, progress)
    return settle_parcels(voxels, parcels, count, progress) if settings.border_passes else parcels


def describe_training(settings: DMoNSettings) -> str:
    spectral, orthogonality, cluster = settings.weights
    loss = "the size-normalised" if settings.loss == "normalized" else "the paper's"
    items = "small regions of alike voxels" if settings.contiguous else "voxels"
    sentences = [
        f"A DMoN network (Tsitsulin et al., 2023) was trained to assign "
        f"{items} to {settings.n_clusters} clusters, for the equivalent of {settings.steps} steps "
        f"of up to 2,048, on {loss} modularity loss (weight "
        f"{spectral:g}; orthogonality {orthogonality:g}; cluster {cluster:g}).",
        *[BORDERS] * settings.border_passes,
        *[PIECES] * settings.contiguous,
    ]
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

    device = device_of(settings, progress)
    labels = train(voxels_of(series, settings, progress), settings, settings.seed, progress)
    description = f"{GRAPH} {describe_training(settings)}"
    return Clustering(labels, description, [TSITSULIN], {"device": device})


METHOD = Method("dmon", "Train a deep modularity network to assign voxels.", DMoNSettings, run)
