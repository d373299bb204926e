"""Reliability and fit against the number of clusters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..methods.applying import apply_method
from ..methods.modularity import METHOD, ModularitySettings
from ..progress import Progress, as_step, silent
from ..settings import MAX_CLUSTERS, Settings
from ..signals.series import Series
from .comparison import Overlap
from .quality import held_out_homogeneity


@dataclass(frozen=True)
class Sweep:
    counts: np.ndarray
    reliability: np.ndarray  # ARI between the maps of the two halves of the frames
    fit: np.ndarray  # the homogeneity of each half's map on the other half

    @property
    def suggested(self) -> int:
        """Of the counts within 5% of the most reliable, the smallest that fits about the best."""
        best = self.reliability.max()
        reliable = self.reliability >= best - 0.05 * abs(best)
        fitting = self.fit >= self.fit[reliable].max() - 0.01 * np.ptp(self.fit)
        return int(self.counts[reliable & fitting].min())

    def __str__(self) -> str:
        rows = zip(self.counts, self.reliability, self.fit, strict=True)
        lines = [f"{count:8d}  {ari:11.3f}  {fit:5.3f}" for count, ari, fit in rows]
        return "\n".join(["clusters  reliability    fit", *lines, f"Suggested: {self.suggested}"])


def usual_counts(settings: Settings, n_voxels: int) -> list[int]:
    counts = np.arange(2, 26)
    if settings.contiguous or settings.n_clusters > counts[-1]:
        counts = (settings.n_clusters * np.geomspace(1 / 4, 4, 13)).round().astype(int)
    return np.unique(counts.clip(2, max(2, min(MAX_CLUSTERS, n_voxels // 10)))).tolist()


def with_count(settings: Settings, count: int) -> ModularitySettings:
    """A sweep always clusters by modularity, the quickest method."""
    return ModularitySettings.taken_from({**dict(settings), "n_clusters": count})


def sweep(
    series: Series,
    settings: Settings,
    counts: Sequence[int] | None = None,
    progress: Progress = silent,
) -> Sweep:
    counts = sorted(set(counts or usual_counts(settings, series.n_voxels)))
    halves, rows, refusal = series.halves(), [], InputError("A sweep needs counts of 2 or more.")
    for index, count in enumerate(count for count in counts if count > 1):
        step = as_step(progress, "Sweeping the number of clusters", index, len(counts))
        try:
            maps = [
                apply_method(METHOD, half, with_count(settings, count), step).labels
                for half in halves
            ]
        except InputError as error:  # such as fewer parcels than the mask has islands
            refusal = error
            continue
        rows.append((count, Overlap(*maps).ari(), held_out_homogeneity(halves, maps)))
    if not rows:
        raise refusal
    return Sweep(*map(np.array, zip(*rows, strict=True)))
