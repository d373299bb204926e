"""From series to what the algorithms take."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from ..algorithms.lattice import connected_pieces
from ..algorithms.voxels import Voxels
from ..errors import InputError
from ..progress import Progress, silent
from ..settings import Settings
from ..signals.components import project
from ..signals.series import Series
from ..signals.smoothing import smoothing_for

# For as long as a series lives, its latest components and the settings that made them.
_LATEST: WeakKeyDictionary[Series, tuple[tuple[int, float, bool], Voxels]] = WeakKeyDictionary()


def component_count(series: Series, settings: Settings) -> int:
    many = isinstance(settings.n_clusters, int) and settings.n_clusters > 50
    return min(128 if many else 64, len(series.compared))


def voxels_of(
    series: Series,
    settings: Settings,
    progress: Progress = silent,
    repeats: np.ndarray | None = None,
) -> Voxels:
    """The series' components, or those of the resample that holds each frame `repeats` times."""
    count, fwhm = component_count(series, settings), smoothing_for(series.geometry, settings)
    key = count, fwhm, settings.standardize
    last_key, last = _LATEST.get(series, (None, None))
    if repeats is None and last is not None and key == last_key:
        return last
    sharp = project(series, count, repeats, progress)
    if not settings.standardize:
        amplitudes = series.amplitudes.mean(axis=0)
        sharp *= (amplitudes / amplitudes.max()).astype(np.float32)[:, None]
    smoothed = series.domain.smooth(sharp, fwhm, progress)
    voxels = Voxels(sharp, rescale(smoothed, settings.standardize), series.domain.neighbours)
    if repeats is None:
        _LATEST[series] = key, voxels
    return voxels


def rescale(rows: np.ndarray, each: bool) -> np.ndarray:
    """Bring each row, or else the longest, to unit length, in place."""
    lengths = np.maximum(np.sqrt(np.einsum("vc,vc->v", rows, rows)), 1e-12)
    rows /= lengths[:, None] if each else lengths.max()
    return rows


def on_large_islands(neighbours: np.ndarray, min_island: int, n_parcels: int) -> np.ndarray:
    """Which voxels lie on an island of the mask that is large enough to hold a parcel."""
    islands = connected_pieces(np.zeros(len(neighbours), np.int32), neighbours)
    large = np.bincount(islands) >= min_island
    if not large.any():
        raise InputError(
            f"The mask has no connected part of {min_island} voxels; lower min_island."
        )
    if large.sum() > n_parcels:
        raise InputError(
            f"The mask has {large.sum()} separate islands of {min_island} voxels or more, which "
            f"{n_parcels} contiguous parcels cannot cover; ask for more, or raise min_island."
        )
    return large[islands]
