"""Each item's probability of each label, in memory that does not grow with the labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.base import Domain

if TYPE_CHECKING:
    from ..algorithms.mixture import Probabilities

PLACES = 5
_STEPS = 4096  # finer digits mean nothing, and would double the files


@dataclass(frozen=True, eq=False)
class ProbabilityMaps:
    """A table of likeliest labels, and each item's row in it. Row 0 is blank.

    A row may name a label more than once, and then its values add up.
    """

    rows: np.ndarray  # one for each item of the geometry
    labels: np.ndarray  # rows x places, as the map numbers them
    values: np.ndarray  # likewise

    @classmethod
    def at(cls, inside: np.ndarray, labels: np.ndarray, values: np.ndarray) -> ProbabilityMaps:
        """From a row for each item where the flat `inside` is true."""
        rows = np.zeros(len(inside), np.int32)
        rows[inside] = np.arange(1, len(labels) + 1)
        blank = (1, 0), (0, PLACES - labels.shape[1])
        rounded = np.rint(values * _STEPS).astype(np.float32) / _STEPS
        return cls(rows, np.pad(labels.astype(np.int32), blank), np.pad(rounded, blank))

    @classmethod
    def on(cls, domain: Domain, found: Probabilities, numbers: np.ndarray) -> ProbabilityMaps:
        """From those of a domain's items, whose cluster i has the label `numbers[i]`."""
        return cls.at(domain.mask, np.asarray(numbers)[found.labels], found.values)

    @classmethod
    def of_maps(cls, inside: np.ndarray, maps: Iterable[tuple[int, np.ndarray]]) -> ProbabilityMaps:
        """From each label and its values at the items `inside`. The likeliest are kept."""
        labels = np.zeros((np.count_nonzero(inside), PLACES), np.int32)
        values = np.zeros(labels.shape, np.float32)
        for label, chances in maps:
            items = np.flatnonzero(chances > 0)
            places = values[items].argmin(axis=1)
            higher = chances[items] > values[items, places]
            cells = items[higher], places[higher]
            labels[cells], values[cells] = label, chances[cells[0]]
        return cls.at(inside, labels, values)

    def column(self, label: int | np.ndarray) -> np.ndarray:
        """Each row's probability of a label, or of its own in a column of labels."""
        return np.minimum(np.einsum("rp,rp->r", self.values, self.labels == label), 1)

    def of(self, label: int) -> np.ndarray:
        """A label's map, flat."""
        return self.column(label)[self.rows]

    def of_own(self, labels: np.ndarray) -> np.ndarray:
        """Each item's probability of the label that it has in a flat map."""
        own = np.zeros(len(self.labels), np.int32)
        own[self.rows] = labels
        return self.column(own[:, None])[self.rows]

    def relabelled(self, new: Mapping[int, int]) -> ProbabilityMaps:
        """Labels that get one number are joined. Those that `new` lacks are left out."""
        old = np.array([0, *sorted(label for label in new if label)])
        places = np.searchsorted(old, self.labels).clip(max=len(old) - 1)
        numbers = np.array([0, *(new[label] for label in old[1:].tolist())], np.int32)
        labels = np.where(old[places] == self.labels, numbers[places], 0)
        return replace(self, labels=labels, values=self.values * (labels > 0))

    def following(self, old: np.ndarray, new: np.ndarray) -> ProbabilityMaps:
        """For a flat map whose clusters were renumbered, joined or left out, each as a whole."""
        labels, first = np.unique(old[old > 0], return_index=True)
        found = self.relabelled(dict(zip(labels.tolist(), new[old > 0][first], strict=True)))
        return replace(found, rows=np.where(new > 0, self.rows, 0))

    def painted(self, old: np.ndarray, new: np.ndarray) -> ProbabilityMaps:
        """For a flat map whose changed items are as sure as the user who set them."""
        changed, rows = old != new, self.rows.copy()
        labels, index = np.unique(new[changed], return_inverse=True)
        rows[changed] = np.where(new[changed] > 0, len(self.labels) + index, 0)
        added = np.pad(labels[:, None], ((0, 0), (0, PLACES - 1))).astype(np.int32)
        return ProbabilityMaps(
            rows, np.vstack([self.labels, added]), np.vstack([self.values, added > 0])
        )
