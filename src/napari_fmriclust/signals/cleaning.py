"""Detrend, filter and regress, in the order and with the results of `nilearn.signal.clean`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..errors import InputError
from ..memory import require_memory
from ..settings import Cleaning
from .timing import Timing

MIN_DEGREES_OF_FREEDOM = 15
# The padding of nilearn's band-pass filter needs this many frames.
_SHORTEST_FILTERED = 34

# Takes the kept frames x voxels, which it may overwrite, and gives them cleaned.
Cleaner = Callable[[np.ndarray], np.ndarray]


def degrees_of_freedom(
    name: str, kept: np.ndarray, regressors: np.ndarray, settings: Cleaning, timing: Timing
) -> int:
    """What cleaning would leave of a run. Refuses cleaning that is impossible or leaves too few."""
    count, band = int(kept.sum()), _band_share(name, kept, settings, timing)
    if count < MIN_DEGREES_OF_FREEDOM + 2:
        needed = f"at least {MIN_DEGREES_OF_FREEDOM + 2} are needed"
        if count == len(kept):
            raise InputError(f"{name} has only {count} frames, and {needed}.")
        raise InputError(
            f"{name} keeps {count} of its {len(kept)} frames after censoring (see fd_threshold, "
            f"motion_format and drop_first), and {needed}."
        )
    rank = _nuisance_basis(regressors[kept], settings.detrend).shape[1]
    freedom = int(count * band) - rank
    if freedom < MIN_DEGREES_OF_FREEDOM:
        passed = f", a filter that passes {band:.0%} of frequencies" if band < 1 else ""
        raise InputError(
            f"{name} has too few degrees of freedom: {count} frames{passed} and "
            f"{regressors.shape[1]} regressors leave {max(freedom, 0)}, "
            f"and at least {MIN_DEGREES_OF_FREEDOM} are needed."
        )
    return freedom


def make_cleaner(
    kept: np.ndarray, regressors: np.ndarray, settings: Cleaning, timing: Timing
) -> Cleaner:
    if settings.high_pass or settings.low_pass:
        operator = _filtering_operator(np.flatnonzero(kept), regressors[kept], settings, timing)
        return lambda series: operator @ series
    # With no filter the operator is the identity less a few components, which is cheaper to apply.
    basis = _nuisance_basis(regressors[kept], settings.detrend).astype(np.float32)

    def project_out(series: np.ndarray) -> np.ndarray:
        series -= basis @ (basis.T @ series)
        return series

    return project_out


def _band_share(name: str, kept: np.ndarray, settings: Cleaning, timing: Timing) -> float:
    high_pass, low_pass = settings.high_pass, settings.low_pass
    if not (high_pass or low_pass):
        return 1.0
    if timing.t_r is None:
        raise InputError(f"Filtering {name} needs its TR, but {timing.source}; set t_r.")
    nyquist = 0.5 / timing.t_r
    if (highest := max(high_pass or 0, low_pass or 0)) >= nyquist:
        raise InputError(
            f"The cut-off of {highest:g} Hz is not below the Nyquist frequency, "
            f"{nyquist:.3g} Hz at a TR of {timing.t_r:g} s."
        )
    if high_pass and low_pass and high_pass >= low_pass:
        raise InputError("The high-pass cut-off must be below the low-pass cut-off.")
    if kept.sum() < _SHORTEST_FILTERED:
        raise InputError(
            f"Filtering needs {_SHORTEST_FILTERED} frames, and {name} keeps {kept.sum()}."
        )
    return ((low_pass or nyquist) - (high_pass or 0)) / nyquist


def _trend(count: int, detrend: bool) -> np.ndarray:
    return np.linalg.qr(np.vander(np.linspace(-1, 1, count), 1 + detrend, increasing=True))[0]


def _independent(regressors: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """An orthonormal basis of what the regressors add to the trend.

    Constant, duplicate and trend columns add only rounding error, which must not be regressed.
    """
    centred = regressors - regressors.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    varying = lengths > 1e-10 * np.linalg.norm(regressors, axis=0)
    scaled = centred[:, varying] / lengths[varying]
    vectors, strengths, _ = np.linalg.svd(scaled - trend @ (trend.T @ scaled), full_matrices=False)
    return vectors[:, strengths > 1e-6]


def _nuisance_basis(regressors: np.ndarray, detrend: bool) -> np.ndarray:
    trend = _trend(len(regressors), detrend)
    return np.column_stack([trend, _independent(regressors, trend)])


def _filtering_operator(
    frames: np.ndarray, regressors: np.ndarray, settings: Cleaning, timing: Timing
) -> np.ndarray:
    """Cleaning is linear in time, so nilearn applied to a basis gives it as one matrix.

    Censored frames between kept ones are interpolated before the filter, and those at either
    end are cut off. Doing that here keeps every censored value out of the result.
    """
    from nilearn.signal import clean
    from scipy.interpolate import CubicSpline

    span = np.arange(frames[0], frames[-1] + 1)
    require_memory(80.0 * len(span) ** 2, "The filter")
    filled = CubicSpline(frames, np.eye(len(frames)))(span)
    confounds = _independent(filled @ regressors, _trend(len(span), settings.detrend))
    operator = clean(
        filled,
        detrend=settings.detrend,
        standardize=None,
        confounds=confounds if confounds.size else None,
        sample_mask=frames - frames[0] if len(frames) < len(span) else None,
        high_pass=settings.high_pass,
        low_pass=settings.low_pass,
        t_r=timing.t_r,
        butterworth__copy=True,
    )
    return (operator - operator.mean(axis=0)).astype(np.float32)
