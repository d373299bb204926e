"""The slow cosines that stand for a scanner's drift."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...settings import DRIFT_CUTOFF, Cleaning
from .cleaning import nuisance_basis

# Without a TR, a run is taken to have this one, and to last no longer than this many seconds.
USUAL_TR, _USUAL_DURATION = 2.0, 600.0
# However short a run is, this many cosines count as drift if they are this much the strongest.
_WARM_UP, _STANDS_OUT = 3, 4.0
# Cosines are measured against so many faster ones. If the slowest are below this share of those,
# a filter has been there before.
_REFERENCE, _FILTERED = 8, 0.75


class Drift(NamedTuple):
    cosines: np.ndarray  # kept frames x cosines
    description: str  # of their regression; empty if they are not to be regressed


def find_drift(
    sample: np.ndarray, kept: np.ndarray, t_r: float | None, settings: Cleaning, spare: int
) -> Drift:
    """The drift of a run, from a frames x items sample, in at most `spare` degrees of freedom.

    The cosines are those of SPM and of fMRIPrep, over the stretch that has kept frames.
    """
    frames = np.flatnonzero(kept)
    length = frames[-1] - frames[0] + 1
    duration = length * t_r if t_r else min(length * USUAL_TR, _USUAL_DURATION)
    cutoff = settings.drift_cutoff or DRIFT_CUTOFF
    most = max(0, min(spare, len(frames) // 2 - _REFERENCE // 2))
    below = count = min(int(2 * duration * cutoff), most)
    orders = np.arange(1, max(count, _WARM_UP) + _REFERENCE + 1)
    cosines = np.cos(np.pi * np.outer(frames - frames[0] + 0.5, orders) / length)
    curved = _relative_power(sample[kept], cosines, detrend=True)
    if len(strong := np.flatnonzero(curved[: min(_WARM_UP, most)] > _STANDS_OUT)):
        count = max(count, int(strong[-1]) + 1)
    slowest = _relative_power(sample[kept], cosines, detrend=False)[: max(2, count // 2)]
    filtered = slowest.mean() < _FILTERED and (curved[:count] < _STANDS_OUT).all()
    wanted = settings.detrend and settings.drift_cutoff and not settings.high_pass
    if not wanted or filtered or not count:
        return Drift(cosines[:, :count], "")
    # Only numbers differ between runs, so a study's methods can give their range in one phrase.
    cycles = (count + 0.5) / 2
    hertz = f"{cutoff:g}" if count == below < most else f"{cycles / duration:.2g}"
    limit = f"{hertz} Hz" if t_r else f"{cycles:g} cycles per run"
    return Drift(cosines[:, :count], f"cosines below {limit} where slow drift remained")


def _relative_power(sample: np.ndarray, cosines: np.ndarray, *, detrend: bool) -> np.ndarray:
    """What each cosine adds to the slower ones, over what the last few add."""
    trend = nuisance_basis(cosines[:, :0], detrend)
    basis = np.linalg.qr(np.column_stack([trend, cosines]))[0][:, trend.shape[1] :]
    energy = (basis.T.astype(np.float32) @ sample).astype(np.float64) ** 2
    power = (energy / np.maximum(energy.sum(axis=0), 1e-30)).sum(axis=1)
    return power / max(np.median(power[-_REFERENCE:]), 1e-30)
