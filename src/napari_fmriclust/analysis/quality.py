"""Is a map real? Each figure stands beside what noise, or geometry alone, would give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..algorithms.borders import nearest_mean
from ..algorithms.labels import cluster_means, number_by_appearance
from ..methods.applying import apply_method
from ..methods.base import Method
from ..progress import Progress, as_step, silent
from ..results.scores import ClusterSums
from ..settings import Settings
from ..signals.noise import NoiseModel
from ..signals.series import Series
from .comparison import Overlap
from .confidence import confidence

# Shares of the way from noise's split-half ARI to 1.
_RELIABLE, _WEAK = 0.4, 0.1


@dataclass(frozen=True)
class Quality:
    method: str  # that clustered the halves and the noise
    fitted: bool  # whether the map was made from these frames
    reliability: float  # ARI between the maps of the two halves
    noise_reliability: float
    cluster_reliability: np.ndarray  # Dice between each cluster's matches in the two halves
    noise_cluster_reliability: float
    confidence: float  # the mean over voxels
    noise_confidence: float
    homogeneity: float  # on frames that the map was not made from
    geometric_homogeneity: float

    @property
    def verdict(self) -> str:
        excess = (self.reliability - self.noise_reliability) / max(1 - self.noise_reliability, 0.05)
        return (
            "reliable"
            if excess >= _RELIABLE
            else "weakly reliable"
            if excess >= _WEAK
            else "unreliable"
        )

    @property
    def headline(self) -> str:
        """A split-half test says nothing of an atlas itself, only of its grain on this run."""
        subject = "The map is" if self.fitted else "Maps of as many clusters from this run are"
        return f"{subject} {self.verdict}."

    def rows(self) -> list[tuple[str, float, str, float]]:
        """Each figure's name and value, then those of its baseline."""
        dice = float(np.nanmean(self.cluster_reliability))
        return [
            ("Split-half ARI", self.reliability, "noise", self.noise_reliability),
            ("Split-half Dice", dice, "noise", self.noise_cluster_reliability),
            ("Mean confidence", self.confidence, "noise", self.noise_confidence),
            ("Held-out homogeneity", self.homogeneity, "geometry", self.geometric_homogeneity),
        ]

    def __str__(self) -> str:
        lines = [
            f"{name} {value:.3f} ({other} {base:.3f})" for name, value, other, base in self.rows()
        ]
        return "\n".join([self.headline, *lines])


def assess(
    scores: ClusterSums,
    method: Method,
    settings: Settings,
    fitted: bool,
    progress: Progress = silent,
) -> Quality:
    """Cluster both halves of the frames, and do the same to noise of the same smoothness.

    A map that was `fitted` to these frames has none held out, so the halves' maps stand in for it.
    """
    series, labels = scores.series, scores.labels

    def clustered(part: Series, step: int) -> np.ndarray:
        stage = "Clustering the halves" if step < 2 else "Clustering noise"
        return apply_method(method, part, settings, as_step(progress, stage, step, 5)).labels

    halves = series.halves()
    maps = [clustered(half, step) for step, half in enumerate(halves)]
    geometric = geometric_map(series.domain.positions, settings.n_clusters, settings.seed, progress)
    homogeneity = held_out_homogeneity(halves, maps if fitted else [labels] * 2)
    geometric_homogeneity = held_out_homogeneity(halves, [geometric] * 2)
    del halves

    noise = NoiseModel(series, progress).simulate(settings.seed, progress)
    noise_labels = clustered(noise, 2)
    noise_maps = [clustered(half, step) for step, half in enumerate(noise.halves(), 3)]
    return Quality(
        method.name,
        fitted,
        Overlap(*maps).ari(),
        Overlap(*noise_maps).ari(),
        _cluster_reliability(labels, maps, len(scores.sizes)),
        float(np.nanmean(_cluster_reliability(noise_labels, noise_maps, noise_labels.max() + 1))),
        float(confidence(scores, progress)[labels >= 0].mean()),
        float(confidence(ClusterSums(noise, noise_labels), progress)[noise_labels >= 0].mean()),
        homogeneity,
        geometric_homogeneity,
    )


def held_out_homogeneity(halves: tuple[Series, Series], maps: list[np.ndarray]) -> float:
    """Score each half's map on the other half."""
    pairs = zip(halves, reversed(maps), strict=True)
    return float(np.mean([ClusterSums(half, labels).homogeneity() for half, labels in pairs]))


def geometric_map(
    positions: np.ndarray, count: int, seed: int, progress: Progress = silent
) -> np.ndarray:
    """Compact clusters that know nothing of the signal: k-means of the voxels' positions."""
    points = (positions - positions.mean(axis=0)).astype(np.float32)
    means = np.random.default_rng(seed).choice(points, count, replace=False)
    for done in range(15):
        progress("Clustering by geometry alone", done / 15)
        labels = number_by_appearance(nearest_mean(points, means))
        means = cluster_means(points, labels)[0]
    return labels


def _cluster_reliability(labels: np.ndarray, maps: list[np.ndarray], count: int) -> np.ndarray:
    """The map saw both halves, so it picks the two clusters that are then compared.

    It can only lower their Dice: a speck inside a stable cluster has not been found again.
    """
    first, second = (Overlap(labels, half).best() for half in maps)
    between = Overlap(*maps)
    dice, reliability = between.dice(), np.full(count, np.nan)
    for label in first.keys() & second.keys():
        row = np.searchsorted(between.rows, first[label].label)
        column = np.searchsorted(between.columns, second[label].label)
        reliability[label] = min(dice[row, column], max(first[label].dice, second[label].dice))
    return reliability
