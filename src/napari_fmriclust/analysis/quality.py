"""Is a map real? Each figure stands beside what noise, or geometry alone, would give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..algorithms.kmeans import lloyd, weighted_means
from ..algorithms.labels import number_by_appearance
from ..errors import InputError
from ..methods import METHODS
from ..methods.applying import apply_method
from ..methods.base import Method
from ..parallel import one_blas_thread
from ..progress import Progress, renamed, silent
from ..results.scores import ClusterSums
from ..settings import MAX_CLUSTERS, Settings
from .baseline import LEAST_ARI, RELIABLE, Baseline, NoiseDraws
from .boundaries import BinnedPairs
from .confidence import confidence
from .halves import MODULARITY, Halves, with_count
from .measuring import MeasuredMap
from .overlap import Overlap
from .own_fit import NO_GAIN, beats_atlas

Verdict = Literal["reliable", "weakly reliable", "unreliable"]

# A map's borders must be at least this share as sharp as those that the halves find.
# On real runs, atlases reach 0.5 and more, and blobs or rotated maps under 0.3.
_LEAST_SHARPNESS = 0.4
_USUAL_NETWORKS, _FEWEST_ITEMS = 7, 3


@dataclass(frozen=True)
class Quality:
    """The verdict on a map's labels, and the figures behind it.

    Attributes
    ----------
    verdict : {"reliable", "weakly reliable", "unreliable"}
    reason : str
        Why an unreliable map failed; empty for any other.
    reliability, noise_reliability : float
        The ARI between the maps of the two halves of the frames, or this map's ARI with them
        if that is lower.
    cluster_reliability : ndarray
        Likewise for each cluster, by Dice.
    confidence, noise_confidence : float
        The mean chance that an item fits its own cluster best.
    homogeneity, geometric_homogeneity, dcbc, geometric_dcbc : float
        The fit of the map, and of as many compact clusters that know nothing of the signal.
    held_out : bool
        True for a map as its method made it, whose fit is that of each half's map on the other
        half. Any other map is scored as it stands.
    atlas_gain, atlas_gain_error : float or None
        For an individual map, its held-out DCBC less its atlas's, and the standard error of that.
    method : str
        The method that clustered the halves.
    """

    verdict: Verdict
    reason: str
    method: str
    held_out: bool
    reliability: float
    noise_reliability: float
    cluster_reliability: np.ndarray
    noise_cluster_reliability: float
    confidence: float
    noise_confidence: float
    homogeneity: float
    geometric_homogeneity: float
    dcbc: float
    geometric_dcbc: float
    atlas_gain: float | None = None
    atlas_gain_error: float | None = None

    @property
    def headline(self) -> str:
        because = f": {self.reason}" if self.reason else ""
        return f"The map is {self.verdict}{because}."

    def rows(self) -> list[tuple[str, float, str, float]]:
        """Each figure's name and value, then those of its baseline."""
        dice = float(np.nanmean(self.cluster_reliability))
        homogeneity, dcbc = "Homogeneity as it stands", "DCBC as it stands"
        if self.held_out:
            homogeneity, dcbc = "Held-out homogeneity", "Held-out DCBC"
        # A study's table has the ARI of two halves that were fitted with the atlas.
        free = "" if self.atlas_gain is None else " without its atlas"
        rows = [
            (f"Split-half ARI{free}", self.reliability, "noise", self.noise_reliability),
            ("Split-half Dice", dice, "noise", self.noise_cluster_reliability),
            ("Mean confidence", self.confidence, "noise", self.noise_confidence),
            (homogeneity, self.homogeneity, "geometry", self.geometric_homogeneity),
            (dcbc, self.dcbc, "geometry", self.geometric_dcbc),
        ]
        if self.atlas_gain is not None:
            error = self.atlas_gain_error or 0
            rows.append(("Held-out DCBC over its atlas", self.atlas_gain, "standard error", error))
        return rows

    def __str__(self) -> str:
        lines = [
            f"{name} {value:z.3f} ({other} {base:z.3f})" for name, value, other, base in self.rows()
        ]
        return "\n".join([self.headline, *lines])


class _Test(NamedTuple):
    """A map against the halves' maps, and those against noise's, at one number of clusters."""

    reason: str
    reliability: float
    baseline: Baseline
    maps: list[np.ndarray]
    noise_maps: list[np.ndarray]

    @property
    def verdict(self) -> Verdict:
        if self.reason:
            return "unreliable"
        strong = self.baseline.excess(self.reliability) >= RELIABLE
        return "reliable" if strong else "weakly reliable"

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.reason, self.baseline.excess(self.reliability)


@one_blas_thread()
def assess(measured: MeasuredMap, progress: Progress = silent) -> Quality:
    """Cluster both halves of the frames, and noise likewise, and hold the map against them."""
    measured.require_two_clusters()
    if measured.series.n_voxels < _FEWEST_ITEMS * measured.settings.n_clusters:
        noun = measured.series.geometry.noun
        raise InputError(f"Clusters of under {_FEWEST_ITEMS} {noun} are too small for a verdict.")
    series, labels, settings = measured.series, measured.scores.labels, measured.settings
    halves = Halves(series, BinnedPairs.of(series.domain), progress)
    noise = NoiseDraws(series, settings, progress)
    method, attempts = _attempts(measured)
    tests: list[_Test] = []
    for attempt in attempts:
        try:
            tests.append(_test(labels, halves, noise, method, attempt, progress))
        except InputError:  # such as more clusters than a small region can hold
            if not tests:
                raise
        if tests[-1].verdict == "reliable":
            break
    test, record = max(tests, key=lambda each: each.rank), measured.parcellation.record
    is_copy = record.provenance.atlas == measured.parcellation.checksum
    if is_copy or ("atlas_gain" in record.figures and not beats_atlas(record.figures)):
        test = test._replace(reason=test.reason or NO_GAIN)

    scored = test.maps if measured.as_made else [labels] * 2
    geometric = geometric_map(series.domain.positions, settings.n_clusters, settings.seed, progress)
    noise_labels = apply_method(
        MODULARITY,
        noise.first,
        noise.settings_like(settings),
        renamed(progress, "Clustering noise"),
    ).labels
    noise_scores = ClusterSums(noise.first, noise_labels)
    return Quality(
        verdict=test.verdict,
        reason=test.reason,
        method=method.name,
        held_out=measured.as_made,
        reliability=test.reliability,
        noise_reliability=test.baseline.ari,
        cluster_reliability=_cluster_reliability(measured.scores, test.maps),
        noise_cluster_reliability=float(
            np.nanmean(_cluster_reliability(noise_scores, test.noise_maps))
        ),
        confidence=float(confidence(measured.scores, progress).mean()),
        noise_confidence=float(confidence(noise_scores, progress)[noise_labels >= 0].mean()),
        homogeneity=halves.homogeneity(scored),
        geometric_homogeneity=halves.homogeneity([geometric] * 2),
        dcbc=halves.dcbc(scored),
        geometric_dcbc=halves.dcbc([geometric] * 2),
        atlas_gain=record.figures.get("atlas_gain"),
        atlas_gain_error=record.figures.get("atlas_gain_error"),
    )


def _attempts(measured: MeasuredMap) -> tuple[Method, list[Settings]]:
    """How to cluster the halves: as the map was made, or else at its count and at a finer one.

    A map whose clusters are unions of true ones is true too, though no method would find it.
    """
    record, settings = measured.parcellation.record, measured.settings
    count = settings.n_clusters
    if measured.as_made:
        # A consensus is of modularity's maps, and is no less stable than they are.
        if record.method == "dmon":
            return METHODS["dmon"], [settings]
        return MODULARITY, [with_count(settings, count)]
    made = record.settings.get("n_clusters")
    finer = [made] if isinstance(made, int) else [min(2 * count, MAX_CLUSTERS), _USUAL_NETWORKS]
    counts = sorted({max(count, each) for each in [count, *finer]})
    return MODULARITY, [with_count(settings, each) for each in counts]


def _test(
    labels: np.ndarray,
    halves: Halves,
    noise: NoiseDraws,
    method: Method,
    settings: Settings,
    progress: Progress,
) -> _Test:
    """The map may have been fitted to these frames, so it is only ever as good as the halves."""
    maps = halves.cluster(settings, progress, method)
    baseline, noise_maps = noise.baseline(settings, progress)
    trial, own = halves.trial(maps), halves.trial([labels] * 2)
    agreements = [
        max(Overlap(labels, half).ari(), Overlap(labels, _pooled(half, labels)).ari())
        for half in maps
    ]
    reliability = min(trial.ari, float(np.mean(agreements)))
    found_again = reliability >= LEAST_ARI and own.borders >= _LEAST_SHARPNESS * trial.borders
    reason = baseline.objection(trial)
    if not (reason or (found_again and own.survives)):
        reason = "its borders are not those that the frames show"
    if np.isnan(halves.dcbc([labels] * 2)):
        reason = "its clusters do not touch, so nothing tells them from smooth noise"
    return _Test(reason, reliability, baseline, maps, noise_maps)


def _pooled(finer: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each cluster of `finer` with the label that most of it has."""
    overlap, lookup = Overlap(finer, labels), np.full(finer.max() + 2, -1)
    lookup[overlap.rows] = overlap.columns[overlap.counts.argmax(axis=1)]
    return lookup[finer]


def geometric_map(
    positions: np.ndarray, count: int, seed: int, progress: Progress = silent
) -> np.ndarray:
    """Compact clusters that know nothing of the signal: k-means of the items' positions."""
    sample = np.random.default_rng(seed).permutation(positions)[: max(5000, 20 * count)]
    start = number_by_appearance(KDTree(sample[:count]).query(sample)[1])
    moving = renamed(progress, "Clustering by geometry alone")
    means = weighted_means(sample, lloyd(sample.astype(np.float32), start, progress=moving))[0]
    return number_by_appearance(KDTree(means).query(positions)[1])


def _cluster_reliability(scores: ClusterSums, maps: list[np.ndarray]) -> np.ndarray:
    """The map saw both halves, so it picks the two clusters that are then compared.

    It can only lower their Dice: a speck inside a stable cluster has not been found again.
    """
    labels = scores.labels
    if maps[0].max() >= np.count_nonzero(scores.sizes):
        maps = [_pooled(half, labels) for half in maps]
    first, second = (Overlap(labels, half).best() for half in maps)
    between = Overlap(*maps)
    dice, reliability = between.dice(), np.full(len(scores.sizes), np.nan)
    for label in first.keys() & second.keys():
        common = dice[between.cells(first[label].label, second[label].label)]
        reliability[label] = min(common, max(first[label].dice, second[label].dice))
    return reliability
