"""How far components stand above the noise, which is all that most of them hold."""

from __future__ import annotations

import numpy as np

_LEADING, _SAMPLE = 8, 8000
# A component with this share of the mean variance is one that a filter has emptied.
_EMPTY = 0.05
# Regions differ in most directions, so only the weakest of those hold mere noise.
_NOISE_AMONG_REGIONS = 0.1


def noise_floor(variances: np.ndarray, repeats: np.ndarray | float = 1.0) -> float:
    """The variance of a typical component, of which a resample holds each `repeats` times."""
    each = variances / np.maximum(repeats, 1e-6)
    return float(np.median(each[variances >= _EMPTY * variances.mean()]))


def prominence(rows: np.ndarray) -> float:
    """What the leading components of items x components hold beyond noise, in units of it."""
    some = rows[:: max(1, len(rows) // _SAMPLE)]
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(some.T)))[::-1].clip(0)
    return float((variances[:_LEADING] / max(noise_floor(variances), 1e-30) - 1).sum())


def denoised(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Regions' means, with each direction weighted by the share of signal in their differences."""
    spread = (means - means.mean(axis=0)) * np.sqrt(sizes)[:, None]
    variances, axes = np.linalg.eigh(spread.T @ spread)
    variances = variances.clip(1e-9 * variances.max() + 1e-30)
    noise = np.quantile(variances, _NOISE_AMONG_REGIONS)
    return means @ (axes * np.sqrt(1 - noise / variances.clip(noise))).astype(np.float32)
