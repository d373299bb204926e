"""Cluster each half of the frames, and see what holds in the other half. Then the same on noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from ..algorithms.lattice import adjacency_of, connected_pieces
from ..methods.applying import apply_method
from ..methods.base import Method
from ..methods.modularity import METHOD as MODULARITY
from ..methods.modularity import ModularitySettings
from ..parallel import in_parallel
from ..progress import Progress
from ..results.scores import ClusterSums, standardized
from ..settings import Settings
from ..signals.noise import NoiseModel, independent_frames
from ..signals.series import Series
from .boundaries import BinnedPairs
from .overlap import Overlap

Verdict = Literal["reliable", "weakly reliable", "unreliable"]

# Shares of the way from noise's split-half ARI to 1.
_RELIABLE, _WEAK = 0.4, 0.1
# Noise can only be cut one way in a small region, so its ARI nears 1 and the borders must decide.
_HIGHEST_BASELINE = 0.5
_STANDARD_ERRORS = 3.0
# Noise is drawn until it has this many items in all, and never on more.
_NOISE_ITEMS = 25_000
_MOST_DRAWS = 12
_FEWEST_NOISE_PARCELS = 20


def with_count(settings: Settings, count: int) -> ModularitySettings:
    """These settings for modularity, the quickest method."""
    return ModularitySettings.taken_from({**dict(settings), "n_clusters": count})


@dataclass(frozen=True)
class Trial:
    """What the maps of two halves have in common."""

    ari: float
    borders: float  # each map's DCBC on the other half, without the signal that all items share
    error: float  # the standard error of that, over blocks of frames


class Halves:
    """The earlier and the later frames of a series, ready to score maps on."""

    def __init__(self, series: Series, pairs: BinnedPairs, progress: Progress) -> None:
        self.series, self.pairs = series.halves(), pairs
        self._products = in_parallel(
            lambda half, step: pairs.products(_unshared(half, pairs.items), step),
            self.series,
            progress,
            "Correlating near pairs",
        )

    def cluster(
        self, settings: Settings, progress: Progress, method: Method = MODULARITY
    ) -> list[np.ndarray]:
        return in_parallel(
            lambda half, step: apply_method(method, half, settings, step).labels,
            self.series,
            progress,
            "Clustering the halves",
            # Networks share torch's one random state.
            most_threads=1 if settings.trains_a_network else 2,
        )

    def trial(self, maps: Sequence[np.ndarray]) -> Trial:
        blocks = [
            self.pairs.contrast(labels, self.pairs.by_offset) @ products
            for labels, products in zip(reversed(maps), self._products, strict=True)
        ]
        # The two scores are much alike under noise, so their mean is no surer than either.
        error = np.mean([each.std(ddof=1) * np.sqrt(len(each)) for each in blocks])
        borders = np.mean([each.sum() for each in blocks])
        return Trial(Overlap(*maps).ari(), float(borders), float(error))

    def homogeneity(self, maps: Sequence[np.ndarray]) -> float:
        """Of each half's map on the other half."""
        pairs = zip(self.series, reversed(maps), strict=True)
        return float(np.mean([ClusterSums(half, labels).homogeneity() for half, labels in pairs]))


def _unshared(half: Series, items: np.ndarray) -> np.ndarray:
    """These items' series without the signal that they share, unless some go against it.

    One signal that items share more or less strongly is no division into networks.
    """
    columns, loadings = half.values[:, items], np.ones(half.n_voxels, np.float32)
    for _ in range(3):
        shared = half.values @ np.maximum(loadings, 0)
        shared /= max(np.linalg.norm(shared), 1e-12)
        loadings = shared @ half.values
    chance = np.tanh(2.5 / np.sqrt(max(independent_frames(half) - 3, 1)))
    if np.mean(loadings < -chance) <= 0.1:
        columns -= np.outer(shared, loadings[items])
    return np.nan_to_num(standardized(columns))


@dataclass(frozen=True)
class Baseline:
    """What noise gives at one number of clusters."""

    ari: float
    borders: float  # the most that it is likely to give

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Baseline:
        borders = np.array([trial.borders for trial in trials])
        error = np.sqrt(np.mean([trial.error**2 for trial in trials]))
        spread = max(error, borders.std()) * np.sqrt(1 + 1 / len(trials))
        ari = np.mean([trial.ari for trial in trials])
        return cls(float(ari), float(borders.mean() + _STANDARD_ERRORS * spread))

    def excess(self, ari: float) -> float:
        baseline = min(self.ari, _HIGHEST_BASELINE)
        return (ari - baseline) / (1 - baseline)

    def verdict(self, ari: float, borders: float) -> Verdict:
        if borders <= max(self.borders, 0) or self.excess(ari) < _WEAK:
            return "unreliable"
        return "reliable" if self.excess(ari) >= _RELIABLE else "weakly reliable"


class NoiseDraws:
    """Runs of noise like a series: many for a small one, and one on a patch of a large one."""

    def __init__(self, series: Series, seed: int, progress: Progress) -> None:
        patch = series.restricted(_patch(series))
        self._share = patch.n_voxels / series.n_voxels
        model, pairs = NoiseModel(patch, progress), BinnedPairs.of(patch.domain)
        # Small draws cost their pairs more than their items.
        count = int(np.clip(_NOISE_ITEMS // 10 // patch.n_voxels + 1, 1, _MOST_DRAWS))
        self.first = model.simulate(seed, progress)
        draws = [self.first, *(model.simulate(seed + at, progress) for at in range(1, count))]
        self.halves = [Halves(draw, pairs, progress) for draw in draws]

    def settings_like(self, settings: Settings) -> ModularitySettings:
        """As many networks, or parcels of the same size."""
        count = settings.n_clusters
        if settings.contiguous:
            count = max(round(count * self._share), min(count, _FEWEST_NOISE_PARCELS))
        return with_count(settings, count)

    def cluster(self, settings: Settings, progress: Progress) -> list[list[np.ndarray]]:
        """For each draw, the maps of its halves."""
        return [halves.cluster(self.settings_like(settings), progress) for halves in self.halves]

    def baseline(self, maps: Sequence[Sequence[np.ndarray]]) -> Baseline:
        pairs = zip(self.halves, maps, strict=True)
        return Baseline.of([halves.trial(each) for halves, each in pairs])


def _patch(series: Series) -> np.ndarray:
    """Which items lie in one connected patch, if the whole is too large."""
    if series.n_voxels <= _NOISE_ITEMS:
        return np.ones(series.n_voxels, bool)
    neighbours = series.domain.neighbours
    islands = connected_pieces(np.zeros(len(neighbours), np.int32), neighbours)
    largest = np.flatnonzero(islands == np.bincount(islands).argmax())
    if len(largest) < _NOISE_ITEMS // 2:
        return np.ones(series.n_voxels, bool)
    reached = breadth_first_order(adjacency_of(neighbours), largest[0], return_predecessors=False)
    keep = np.zeros(series.n_voxels, bool)
    keep[reached[:_NOISE_ITEMS]] = True
    return keep
