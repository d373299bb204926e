"""Which clusters are more likely the work of a moving head than of a brain."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..progress import Progress, silent
from ..signals.nuisance import edge_items, nuisance_shares
from ..signals.series import Nuisance
from .correlation import cluster_seeds
from .measuring import MeasuredMap

# A cluster is marked if motion and drift explain the first share of its signal and the second of
# it lies on the edge, or if they explain the third share of what is left of it after cleaning.
_FOLLOWS, _ON_EDGE, _STILL_FOLLOWS = 0.6, 0.5, 0.7
_CURVED = 14


@dataclass(frozen=True)
class Artefacts:
    """Signs of artefact, for each cluster. A share is NaN where it cannot be known.

    Attributes
    ----------
    motion : ndarray
        The share of the cluster's mean signal, before cleaning, that follows motion and drift.
    edge : ndarray
        The share of its items on the brain's edge. A surface, or a ribbon of cortex, has none.
    likely : ndarray
        Whether it is likely an artefact.
    """

    motion: np.ndarray
    edge: np.ndarray
    likely: np.ndarray

    def note(self, numbers: np.ndarray) -> str:
        marked = numbers[self.likely].tolist()
        if not marked:
            return ""
        listed = ", ".join(map(str, marked[:20])) + (", …" if marked[20:] else "")
        noun = "clusters" if marked[1:] else "cluster"
        return f"Likely artefacts of head motion or drift: {noun} {listed}."


def find_artefacts(measured: MeasuredMap, progress: Progress = silent) -> Artefacts:
    progress("Looking for artefacts", 0)
    series, labels, count = measured.series, measured.scores.labels, len(measured.numbers)
    motion = nuisance_shares(series, labels, count)
    flags = edge_items(measured.inputs.runs[0], series.domain)
    sizes = np.where(measured.scores.sizes > 0, measured.scores.sizes, np.nan)
    edge = np.full(count, np.nan) if flags is None else np.bincount(labels, flags, count) / sizes
    likely = ((motion > _FOLLOWS) & (edge > _ON_EDGE)) | (_shares_left(measured) > _STILL_FOLLOWS)
    return Artefacts(motion, edge, likely)


def _shares_left(measured: MeasuredMap) -> np.ndarray:
    """The share of each cluster's cleaned signal that motion and drift explain, beyond chance."""
    series, courses = measured.series, cluster_seeds(measured, measured.series)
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
