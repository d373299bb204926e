"""The stages that all methods share: features before their start, and the refinement after it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np

from .. import constants
from ..algorithms.features import Features, noise_share, rescale
from ..algorithms.lattice import connected_pieces
from ..algorithms.mixture import Probabilities, prior_strengths, refine
from ..errors import InputError
from ..geometry.base import Domain
from ..progress import Progress, silent
from ..settings import Settings
from ..signals.features.components import Components, components_of
from ..signals.features.smoothing import smoothing_for
from ..signals.series import Series
from .base import Clustering


@dataclass
class _Latest:
    lock: Lock = field(default_factory=Lock)
    key: object = None  # the settings that made them
    found: tuple[Features, Components] | None = None


# For as long as a series lives, its latest features.
_LATEST: WeakKeyDictionary[Series, _Latest] = WeakKeyDictionary()


def features_of(series: Series, settings: Settings, progress: Progress = silent) -> Features:
    """The series' weighted components, or those of its connectivity with its targets."""
    return features_and_components(series, settings, progress)[0]


def features_of_resample(series: Series, settings: Settings, repeats: np.ndarray) -> Features:
    """What a start needs of the resample that holds each frame `repeats` times.

    Resampling and smoothing are both linear, so all resamples share the run's components.
    """
    whole, components = features_and_components(series, settings, silent)
    mixing = components.mixing(repeats)
    if settings.contiguous:
        return replace(whole, rows=whole.rows @ mixing)
    smoothed = whole.smoothed @ mixing
    rescale(smoothed, settings.standardize)
    return replace(whole, rows=smoothed, smoothed=smoothed)


def part_of(series: Series, used: np.ndarray, settings: Settings, progress: Progress) -> Series:
    """Some items. If they are most, they keep the whole's features, which may be known already."""
    part = series.restricted(used)
    if part is not series and used.mean() > 0.5:
        whole, components = features_and_components(series, settings, progress)
        features = whole.of_items(used, part.domain.neighbours, part.domain.valence)
        remember_features(part, settings, features, components._replace(rows=features.rows))
    return part


def remember_features(
    series: Series, settings: Settings, features: Features, components: Components
) -> None:
    _LATEST[series] = _Latest(key=_key(settings), found=(features, components))


def _key(settings: Settings) -> object:
    return settings.contiguous, settings.smoothing_fwhm, settings.standardize


def features_and_components(
    series: Series, settings: Settings, progress: Progress = silent
) -> tuple[Features, Components]:
    key, latest = _key(settings), _LATEST.setdefault(series, _Latest())
    with latest.lock:
        if latest.found is None or latest.key != key:
            latest.found, latest.key = None, key
            count = constants.PARCEL_COMPONENTS if settings.contiguous else constants.COMPONENTS
            components = components_of(series, count, progress)
            rows = components.rows
            if components.by_sharing or series.targets is not None:
                rescale(rows)
            if not settings.standardize:
                rows *= (series.amplitudes.mean(axis=0) / series.amplitudes.max())[:, None]
            latest.found = features_from(rows, series.domain, settings, progress), components
        return latest.found


def features_from(
    rows: np.ndarray, domain: Domain, settings: Settings, progress: Progress = silent
) -> Features:
    """Measure the noise of any items x components, and smooth them as much as it asks for."""
    noise = noise_share(rows, domain.neighbours)
    # Parcels pool their items by merging them.
    fwhm = smoothing_for(domain.geometry, settings, 0 if settings.contiguous else noise, len(rows))
    smoothed = domain.smooth(rows, fwhm, progress)
    lengths = rescale(smoothed, settings.standardize)
    strengths = lengths if settings.standardize else None
    return Features(rows, smoothed, domain.neighbours, domain.valence, noise, strengths, fwhm)


def describe_features(series: Series) -> str:
    sentence = (
        "For those components, each frequency was weighted by the inverse of its power above the "
        "white noise, and frames of high energy were weighted down."
    )
    if (found := _LATEST[series].found) and found[1].by_sharing:
        sentence += " As the run was low-passed, each was weighted by how far neighbours shared it."
    if series.targets is not None:
        sentence += " They were the target's, each scaled by its amplitude and its share of signal."
    return sentence


def refined(
    features: Features,
    start: Clustering,
    settings: Settings,
    progress: Progress,
    prior: Probabilities | None = None,
) -> Clustering:
    """The map to which a start leads, with each item's probabilities."""
    labels, probabilities = refine(
        features, start.labels, prior, contiguous=settings.contiguous, progress=progress
    )
    bonus, weight = prior_strengths(features.noise, settings.contiguous, prior is not None)
    description = (
        f"{start.description} The map was refined on the unsmoothed components by "
        f"{constants.PASSES} passes of classification expectation-maximisation, as a Gaussian "
        f"mixture with a Potts prior (log odds rising to {bonus:.1f} for the label of all "
        "neighbours)"
    )
    if prior is not None:
        description += f", that prior (weight {weight:.2f}) and a shared, shrunk covariance"
    return replace(start, labels=labels, probabilities=probabilities, description=f"{description}.")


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
