"""Cluster each half of the frames, and see what holds in the other half."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..methods.applying import apply_method
from ..methods.base import Method
from ..methods.modularity import METHOD as MODULARITY
from ..methods.modularity import ModularitySettings
from ..parallel import in_parallel
from ..progress import Progress
from ..results.scores import ClusterSums
from ..settings import Settings
from ..signals.features.noise import independent_frames
from ..signals.series import Series
from .artefacts import motion_left_in
from .boundaries import BinnedPairs, Score
from .overlap import Overlap

# With more than this share of items going against it, a signal divides them, and is not shared.
_OPPOSED = 0.1
# So much of the borders must outlast the shared signal and motion.
_LEAST_CLEARED = 0.2


def with_count(settings: Settings, count: int) -> ModularitySettings:
    """These settings for modularity, the quickest method."""
    return ModularitySettings.taken_from({**dict(settings), "n_clusters": count})


@dataclass(frozen=True)
class Trial:
    """How two maps agree, and how sharp the borders of each are in the other half of the frames."""

    ari: float
    borders: float
    # Whether they remain once motion, drift and the signal that all items share are removed.
    survives: bool


class Halves:
    """The earlier and the later frames of a series, ready to score maps on."""

    def __init__(
        self, series: Series, pairs: BinnedPairs, progress: Progress, *, is_noise: bool = False
    ) -> None:
        self.series, self.pairs = series.halves(), pairs
        samples = [half.restricted(pairs.used) for half in self.series]
        if not is_noise:
            samples += map(_unshared, _without_motion(series.restricted(pairs.used)).halves())
        products = in_parallel(pairs.products, samples, progress, "Correlating near pairs")
        self._products, self._cleared = products[:2], products[-2:]
        # A signal that all items share shrinks every difference between correlations by this.
        self._scales = [max(1 - each.sum() / max(len(each), 1), 1e-6) for each in self._products]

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
        balanced = list(map(self.pairs.balanced_contrast, maps))
        borders = self.borders(maps).value
        before, after = (self._score(balanced, at).value for at in (self._products, self._cleared))
        survives = after > _LEAST_CLEARED * max(before, borders)
        return Trial(Overlap(*maps).ari(), borders, survives)

    def borders(self, maps: Sequence[np.ndarray]) -> Score:
        return self._score(list(map(self.pairs.matched_contrast, maps)), self._products)

    def dcbc(self, maps: Sequence[np.ndarray]) -> float:
        """Of each half's map on the other half."""
        return float(np.mean(list(map(self.pairs.dcbc, reversed(maps), self._products))))

    def homogeneity(self, maps: Sequence[np.ndarray]) -> float:
        """Likewise."""
        pairs = zip(self.series, reversed(maps), strict=True)
        return float(np.mean([ClusterSums(half, labels).homogeneity() for half, labels in pairs]))

    def _score(self, contrasts: list[np.ndarray], products: list[np.ndarray]) -> Score:
        parts = zip(reversed(contrasts), products, self._scales, strict=True)
        return Score.of([weights @ each / scale for weights, each, scale in parts])


def _without_motion(sample: Series) -> Series:
    values = sample.values.copy()
    for frames, run in zip(sample.runs(), sample.nuisance, strict=False):
        basis = motion_left_in(run)
        values[frames] -= basis @ (basis.T @ values[frames])
    return sample.with_values(values)


def _unshared(sample: Series) -> Series:
    """One signal that items share more or less strongly is no division into networks."""
    values = sample.values
    loadings = np.ones(sample.n_voxels, np.float32)
    for _ in range(3):
        shared = values @ np.maximum(loadings, 0)
        shared /= max(np.linalg.norm(shared), 1e-12)
        loadings = shared @ values
    chance = np.tanh(2.5 / np.sqrt(max(independent_frames(sample) - 3, 1)))
    if np.mean(loadings < -chance) > _OPPOSED:
        return sample
    return sample.with_values(values - np.outer(shared, loadings))
