"""What the halves of mere noise give, and the verdict that follows for those of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from ..algorithms.lattice import adjacency_of, connected_pieces
from ..methods.modularity import ModularitySettings
from ..parallel import in_parallel
from ..progress import Progress
from ..settings import Settings
from ..signals.noise import NoiseModel
from ..signals.series import Series
from ..signals.smoothing import smoothing_for
from .boundaries import BinnedPairs
from .halves import Halves, Trial, with_count
from .overlap import Overlap

Verdict = Literal["reliable", "weakly reliable", "unreliable"]

# Shares of the way from noise's split-half ARI to 1.
RELIABLE, WEAK = 0.4, 0.1
# Noise can only be cut one way in a small region, so its ARI nears 1 and the borders must decide.
_HIGHEST_BASELINE = 0.5
_STANDARD_ERRORS = 3.0
# Borders are beyond doubt at this many times noise's limit, if they are also sharper than those
# that geometry alone has on real runs.
_DECISIVE, _GEOMETRIC = 2.0, 0.04
# Noise is drawn on at most the first number of items, and again until it has the second in all.
_MOST_ITEMS, _FEWEST_ITEMS = 12_000, 2500
_MOST_DRAWS, _NOISE_PAIRS = 12, 100_000
_FEWEST_NOISE_PARCELS = 20


@dataclass(frozen=True)
class Baseline:
    """What noise gives at one number of clusters."""

    ari: float
    borders: float
    spread: float  # of the borders

    @property
    def limit(self) -> float:
        """The sharpest borders that noise is likely to give."""
        return max(self.borders + _STANDARD_ERRORS * self.spread, 0)

    def excess(self, ari: float) -> float:
        baseline = min(self.ari, _HIGHEST_BASELINE)
        return (ari - baseline) / (1 - baseline)

    def objection(self, trial: Trial) -> str:
        """Why a trial shows no structure, or nothing if it does."""
        borders = trial.borders
        decisive = borders > max(_DECISIVE * self.limit, _GEOMETRIC) and trial.ari >= WEAK
        if borders <= self.limit or not (decisive or self.excess(trial.ari) >= WEAK):
            return "the halves of the frames agree no better than those of noise"
        if not trial.survives:
            return "its borders are those of head motion, drift or one shared signal"
        return ""

    def verdict(self, trial: Trial) -> Verdict:
        if self.objection(trial):
            return "unreliable"
        return "reliable" if self.excess(trial.ari) >= RELIABLE else "weakly reliable"


class NoiseDraws:
    """Runs of noise like a series: many for a small one, and one on a part of a large one."""

    def __init__(self, series: Series, settings: Settings, progress: Progress) -> None:
        # Networks span the brain, and a patch of it would be cut much the same way each time.
        part = (None if settings.contiguous else _thinned(series)) or _patch(series)
        self._share = part.n_voxels / series.n_voxels
        self._fwhm = smoothing_for(series.geometry, settings)
        model = NoiseModel(part, progress, spacing=series.domain.spacing)
        pairs = BinnedPairs.of(part.domain, _NOISE_PAIRS)
        seeds = settings.seed + np.arange(min(_FEWEST_ITEMS // part.n_voxels + 1, _MOST_DRAWS))
        draws = in_parallel(model.simulate, seeds.tolist(), progress, "Simulating noise")
        self.first = draws[0]
        self.halves = [Halves(draw, pairs, progress, is_noise=True) for draw in draws]

    def settings_like(self, settings: Settings) -> ModularitySettings:
        """As many networks, or parcels of the same size."""
        count = settings.n_clusters
        if settings.contiguous:
            count = max(round(count * self._share), min(count, _FEWEST_NOISE_PARCELS))
        return with_count(settings, count).model_copy(update={"smoothing_fwhm": self._fwhm})

    def cluster(self, settings: Settings, progress: Progress) -> list[list[np.ndarray]]:
        """For each draw, the maps of its halves."""
        like = self.settings_like(settings)
        return in_parallel(
            lambda halves, step: halves.cluster(like, step),
            self.halves,
            progress,
            "Clustering noise",
        )

    def baseline(self, maps: Sequence[Sequence[np.ndarray]]) -> Baseline:
        borders, errors = np.transpose(list(map(Halves.borders, self.halves, maps)))
        spread = max(np.sqrt(np.mean(errors**2)), borders.std()) * np.sqrt(1 + 1 / len(maps))
        ari = np.mean([Overlap(*each).ari() for each in maps])
        return Baseline(float(ari), float(borders.mean()), float(spread))


def _thinned(series: Series) -> Series | None:
    """The series on a coarser grid, if it is large and has a grid."""
    step = int(np.ceil(np.cbrt(series.n_voxels / _MOST_ITEMS)))
    if step == 1 or (coarse := series.geometry.coarsened(step)) is None:
        return None
    places = series.domain.scatter(np.arange(1, series.n_voxels + 1))
    places = series.geometry.resample(places, coarse)
    keep = np.zeros(series.n_voxels, bool)
    keep[places[places > 0] - 1] = True
    return replace(series.restricted(keep), domain=coarse.select(places > 0))


def _patch(series: Series) -> Series:
    """One connected part of the series, if it is large."""
    if series.n_voxels <= _MOST_ITEMS:
        return series
    neighbours = series.domain.neighbours
    islands = connected_pieces(np.zeros(len(neighbours), np.int32), neighbours)
    largest = np.flatnonzero(islands == np.bincount(islands).argmax())
    if len(largest) < _MOST_ITEMS // 2:
        return series
    reached = breadth_first_order(adjacency_of(neighbours), largest[0], return_predecessors=False)
    keep = np.zeros(series.n_voxels, bool)
    keep[reached[:_MOST_ITEMS]] = True
    return series.restricted(keep)
