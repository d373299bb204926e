"""Which clusters are more likely the work of a moving head than of a brain."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..progress import Progress, silent
from ..signals.nuisance import edge_items, nuisance_shares
from .measuring import MeasuredMap

# A cluster is marked if motion and drift explain the first share of its signal and the second of
# it lies on the edge, or if they explain the third share wherever it lies.
_FOLLOWS, _ON_EDGE, _FOLLOWS_ALONE = 0.5, 0.5, 0.9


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
    likely = ((motion > _FOLLOWS) & (edge > _ON_EDGE)) | (motion > _FOLLOWS_ALONE)
    return Artefacts(motion, edge, likely)
