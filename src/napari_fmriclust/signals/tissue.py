"""Tell the tissue that shares a signal with the rest of the brain from that which has none."""

from __future__ import annotations

import numpy as np

from ..progress import Progress, renamed
from .components import leading_directions
from .series import Series

_COMPONENTS, _CONTROLS, _PATTERNS, _SAMPLE = 24, 8, 24, 10_000
_FWHM_IN_ITEMS = 1.5
# Evidence is in standard deviations of noise, and typical evidence is its upper quartile.
# A neighbourhood needs the first of these or, where all are weak, that share of the typical.
_CLEAR, _OF_TYPICAL = 3.0, 0.38
# Below this share of the typical, a neighbourhood may owe its evidence to the tissue beside it.
_DOUBTFUL = 0.55
# There an item needs the first of these by itself, unless that is within the second of the typical.
_CLEAR_ALONE, _MARGIN_ALONE = 2.5, 4.5


def shares_signal(series: Series, progress: Progress) -> np.ndarray:
    """Flag the items that follow, with their neighbours, one of the run's common patterns.

    Where hardly any do, as in pure noise, nothing sets the others apart, and all are flagged.
    """
    progress, domain = renamed(progress, "Finding tissue with a signal"), series.domain
    everything = np.ones(series.n_voxels, bool)
    if series.n_voxels < 10 * _PATTERNS:
        return everything
    count, step = min(_COMPONENTS, len(series.values) // 4), 1 + series.n_voxels // _SAMPLE
    courses = leading_directions(np.ascontiguousarray(series.values[:, ::step]), count, progress)
    own = series.values.T @ np.column_stack([courses, _controls(courses)]).astype(np.float32)
    fwhm = _FWHM_IN_ITEMS * domain.spacing
    local = domain.smooth(own, fwhm, progress)
    patterns = _patterns(local[::step, :count])
    followed = patterns[(local[:, :count] @ patterns.T).argmax(axis=1)]

    def evidence_in(rows: np.ndarray) -> np.ndarray:
        noise = np.sqrt(np.median((rows[::step, count:] ** 2).mean(axis=1)))
        return np.einsum("vc,vc->v", rows[:, :count], followed) / max(noise, 1e-12)

    together, alone = evidence_in(local), evidence_in(own)
    typical = np.percentile(together, 75)
    if typical < _CLEAR:  # most of the mask is noise
        typical = np.percentile(together, 95)
        if typical < 2 * _CLEAR:
            return everything
    sure = together > _DOUBTFUL * typical
    by_itself = alone > min(_CLEAR_ALONE, np.percentile(alone, 75) - _MARGIN_ALONE)
    shared = sure | (by_itself & (together > min(_CLEAR, _OF_TYPICAL * typical)))
    # Chance leaves specks of either kind.
    around = domain.smooth(shared[:, None].astype(np.float32), 2 * fwhm, progress)[:, 0]
    return sure | (shared & (around > 0.4)) | (around > 0.8)


def _controls(courses: np.ndarray) -> np.ndarray:
    """Courses as smooth as the leading ones that hold none of their signal: those, out of step."""
    shifted = np.roll(courses[:, :_CONTROLS], len(courses) * 3 // 7, axis=0)
    return np.linalg.qr(np.column_stack([courses, shifted]))[0][:, courses.shape[1] :]


def _patterns(loadings: np.ndarray) -> np.ndarray:
    """The directions along which the rows gather, by spherical k-means."""
    nearest = np.arange(len(loadings)) * _PATTERNS // len(loadings)
    for _ in range(8):
        sums = np.eye(_PATTERNS, dtype=np.float32)[nearest].T @ loadings
        patterns = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
        nearest = (loadings @ patterns.T).argmax(axis=1)
    return patterns
