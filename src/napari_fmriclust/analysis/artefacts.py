"""Which clusters are more likely the work of motion, drift or pulse than of a brain."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..parallel import one_blas_thread
from ..signals.nuisance import edge_items, nuisance_shares
from ..signals.regression.pulsation import AS_FAST, first_fast_cosine
from ..signals.series import Nuisance, Series
from .correlation import cluster_seeds
from .measuring import MeasuredMap

# A cluster is marked if motion and drift explain the first share of its signal and the second of
# it lies on the edge, or if they explain the third share of what is left of it after cleaning.
_FOLLOWS, _ON_EDGE, _STILL_FOLLOWS = 0.6, 0.5, 0.7
_CURVED = 14
# Power at fast frequencies over that at slow ones: BOLD's is under this. Where no cluster is like
# BOLD, as in a simulation with white signals, none is marked as pulse.
_AS_BOLD = 0.4
# The mean of a cluster's noise is fast too, so its signal must be this many times as strong.
_ABOVE_NOISE = 10


@dataclass(frozen=True)
class Artefacts:
    """Signs of artefact, for each cluster. A share is NaN where it cannot be known.

    Attributes
    ----------
    motion : ndarray
        The share of the cluster's mean signal, before cleaning, that follows motion and drift.
    edge : ndarray
        The share of its items on the brain's edge. A surface, or a ribbon of cortex, has none.
    fast : ndarray
        The share of its cleaned signal above 0.1 Hz, where BOLD has little.
    moving, pulsing : ndarray
        Whether it is likely an artefact of motion or drift, or of pulse or breathing.
    likely : ndarray
        Whether it is either.
    """

    motion: np.ndarray
    edge: np.ndarray
    fast: np.ndarray
    moving: np.ndarray
    pulsing: np.ndarray

    @property
    def likely(self) -> np.ndarray:
        return self.moving | self.pulsing

    def note(self, numbers: np.ndarray) -> str:
        sentences = []
        if self.moving.any():
            listed = _listed(numbers[self.moving])
            sentences.append(f"Likely artefacts of head motion or drift: {listed}.")
        if self.pulsing.any():
            sentences.append(
                f"Likely artefacts of pulse or breathing: {_listed(numbers[self.pulsing])}; "
                "the setting remove_pulsation regresses these."
            )
        return " ".join(sentences)


def _listed(numbers: np.ndarray) -> str:
    listed = ", ".join(map(str, numbers[:20])) + (", …" if len(numbers) > 20 else "")
    return f"clusters {listed}" if len(numbers) > 1 else f"cluster {listed}"


@one_blas_thread()
def find_artefacts(measured: MeasuredMap) -> Artefacts:
    series, labels, count = measured.series, measured.scores.labels, len(measured.numbers)
    motion = nuisance_shares(series, labels, count)
    flags = edge_items(measured.inputs.runs[0], series.domain)
    sizes = np.where(measured.scores.sizes > 0, measured.scores.sizes, np.nan)
    edge = np.full(count, np.nan) if flags is None else np.bincount(labels, flags, count) / sizes
    courses = cluster_seeds(measured, series)
    moving = (motion > _FOLLOWS) & (edge > _ON_EDGE)
    moving |= _shares_left(series, courses) > _STILL_FOLLOWS
    fast, speed = _fast_shares(series, courses)
    clear = sizes * measured.homogeneity > _ABOVE_NOISE
    has_bold = (clear & ~moving & (speed < _AS_BOLD)).any()
    return Artefacts(motion, edge, fast, moving, pulsing=clear & (speed > AS_FAST) & has_bold)


def _fast_shares(series: Series, courses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each unit course's share of fast power, and its mean power there over that when slow."""
    from scipy.fft import dct

    fast, n_fast = np.zeros(courses.shape[1]), 0
    for frames, run in zip(series.runs(), series.reports, strict=True):
        cosines = dct(courses[frames], axis=0, norm="ortho")
        cosines = cosines[first_fast_cosine(len(cosines), run.t_r) :]
        fast, n_fast = fast + (cosines**2).sum(axis=0), n_fast + len(cosines)
    return fast, fast / n_fast * (len(courses) - n_fast) / np.maximum(1 - fast, 1e-9)


def _shares_left(series: Series, courses: np.ndarray) -> np.ndarray:
    """The share of each cluster's cleaned signal that motion and drift explain, beyond chance."""
    shares, chance = np.zeros(courses.shape[1]), 0.0
    for frames, run in zip(series.runs(), series.nuisance, strict=False):
        basis = motion_left_in(run)
        shares += ((basis.T @ courses[frames]) ** 2).sum(axis=0)
        chance += basis.shape[1] / len(courses)
    return (shares - chance) / (1 - chance)


def motion_left_in(run: Nuisance) -> np.ndarray:
    """An orthonormal basis of the motion and drift that were not regressed, linear or not."""
    courses = np.column_stack([run.courses, _curved(run.poses)])
    courses -= run.regressed @ (run.regressed.T @ courses)
    vectors, lengths, _ = np.linalg.svd(courses, full_matrices=False)
    return vectors[:, lengths > 0.05][:, : len(vectors) // 3].astype(np.float32)


def _curved(poses: np.ndarray) -> np.ndarray:
    """The main courses among the poses' sizes and products. Interpolation blurs by these."""
    if not poses.size:
        return poses
    shifts = poses - np.median(poses, axis=0)
    shifts /= max(shifts.std(axis=0).max(), 1e-12)
    products = np.einsum("fa,fb->fab", shifts, shifts).reshape(len(shifts), -1)
    curved = np.column_stack([np.abs(shifts), products / 3])
    return np.linalg.svd(curved - curved.mean(axis=0), full_matrices=False)[0][:, :_CURVED]
