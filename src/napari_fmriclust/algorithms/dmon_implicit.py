"""Train DMoN on a correlation graph that is never formed.

The losses see A = (1 + X X') / 2, whose Tr(S'AS) needs only S'X, so they can be taken on
mini-batches. The convolution runs over another graph, that of the items which touch.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from ..progress import Progress, silent
from .dmon import Adam, Encoder, LossWeights, cluster_loss, orthogonality_loss, spectral_loss
from .labels import membership
from .merging import merged_groups

_BATCH = 2048
_SHARPNESS = 10
_LEARNING_RATE = 0.0015


@dataclass(frozen=True)
class Training:
    weights: LossWeights
    normalized: bool
    steps: int
    device: torch.device
    seed: int


def implicit_loss(
    assignment: Tensor, rows: Tensor, sizes: Tensor, weights: LossWeights, normalized: bool
) -> Tensor:
    """The weighted losses, where row i stands for `sizes[i]` items."""
    weighted = assignment * (sizes / sizes.sum())[:, None]
    shares, sums = weighted.sum(0), weighted.T @ rows
    inside = (shares**2 + (sums**2).sum(1)) / 2
    volumes = (shares + sums @ sums.sum(0)) / 2
    loss = weights.spectral * spectral_loss(inside, volumes, normalized)
    if weights.orthogonality:
        loss = loss + weights.orthogonality * orthogonality_loss(weighted.T @ assignment)
    return loss + weights.cluster * cluster_loss(shares)


def train_assignment(
    rows: np.ndarray,
    sizes: np.ndarray,
    touching: sparse.csr_array,
    n_clusters: int,
    training: Training,
    progress: Progress = silent,
) -> np.ndarray:
    """Each item's most likely cluster under the trained network. Some may go unused.

    Gradient descent can leave two clusters in one unit and one cluster in two. So the network
    starts with spare output units, which are pooled to `n_clusters` part of the way through.
    """
    scale = sparse.diags_array(np.maximum(touching.sum(axis=1), 1e-12) ** -0.5)
    centred = rows - rows.mean(axis=0)
    centred *= np.sqrt(rows.shape[1] / max((centred**2).sum(axis=1).mean(), 1e-30))
    graph, weight, x, propagated = (
        torch.as_tensor(array, dtype=torch.float32, device=training.device)
        for array in (rows, sizes, centred, scale @ (touching @ (scale @ centred)))
    )
    random = np.random.default_rng(training.seed)
    units = min(len(rows), 3 * n_clusters, n_clusters + max(64, n_clusters // 4))
    # A batch must hold a few items of each unit. Where that makes it larger, there are fewer.
    size = min(len(rows), max(_BATCH, 4 * units))
    total = max(2, training.steps * _BATCH // max(size, _BATCH))
    encoder = Encoder(rows.shape[1], 2 * rows.shape[1], units)
    encoder.seed(training.seed)
    encoder.to(training.device)
    starts = torch.as_tensor(random.choice(len(rows), units, replace=False), device=training.device)
    with torch.no_grad():
        _aim_units(encoder.output, encoder.embed(x[starts], propagated[starts]))

    def fit(steps: range) -> None:
        optimizer = Adam(encoder)
        for step in steps:
            progress("Training DMoN", step / total)
            drawn = random.choice(len(rows), size, replace=False)
            batch = torch.as_tensor(drawn, device=training.device)
            # Without a floor, tiny probabilities become denormal floats and stall the CPU.
            logits = encoder(x[batch], propagated[batch])
            assignment = (logits - logits.amax(1, keepdim=True).detach()).clamp_min(-20).softmax(1)
            loss = implicit_loss(
                assignment, graph[batch], weight[batch], training.weights, training.normalized
            )
            optimizer.step(loss, _LEARNING_RATE * (1 - step / total))

    def assign() -> np.ndarray:
        with torch.no_grad():
            blocks = zip(x.split(16384), propagated.split(16384), strict=True)
            return torch.cat([encoder(*block).argmax(1) for block in blocks]).cpu().numpy()

    fit(range(total // 2))
    used, labels = np.unique(assign(), return_inverse=True)
    if len(used) > n_clusters:
        totals = np.bincount(labels, sizes)
        means = membership(labels) @ (rows * sizes[:, None]) / totals[:, None]
        groups = merged_groups(means, totals, n_clusters)
        shares = membership(groups).toarray() * totals
        mixing = np.zeros((n_clusters, units), np.float32)
        mixing[:, used] = shares / shares.sum(axis=1, keepdims=True)
    else:
        spare = np.setdiff1d(np.arange(units), used)[: n_clusters - len(used)]
        mixing = np.eye(units, dtype=np.float32)[np.concatenate([used, spare])]
    _mix_units(encoder.output, torch.as_tensor(mixing, device=training.device))
    fit(range(total // 2, total))
    return assign()


def _aim_units(layer: nn.Linear, embedded: Tensor) -> None:
    """Point each output unit at one random item, so that none starts dead."""
    spread = (embedded - embedded.mean(0)).square().sum(1).mean().clamp_min(1e-12)
    layer.weight.copy_(embedded * _SHARPNESS / spread)
    layer.bias.copy_(-embedded.square().sum(1) / 2 * _SHARPNESS / spread)


def _mix_units(layer: nn.Linear, mixing: Tensor) -> None:
    layer.weight = nn.Parameter(mixing @ layer.weight.detach())
    layer.bias = nn.Parameter(mixing @ layer.bias.detach())
