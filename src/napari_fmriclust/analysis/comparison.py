"""Compare two maps, renumber one after the other, or name one from an atlas."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import InputError, UnknownSpace
from ..geometry.matching import require_same_space
from ..memory import require_memory
from ..results.parcellation import Parcellation
from ..results.storage import MapLike, load


class Overlap:
    """The contingency table of two label vectors, over the items that both label (from 0)."""

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        both = (first >= 0) & (second >= 0)
        self.rows, row = np.unique(first[both], return_inverse=True)
        self.columns, column = np.unique(second[both], return_inverse=True)
        shape = len(self.rows), len(self.columns)
        require_memory(40.0 * shape[0] * shape[1], "Comparing so many clusters")
        cells = np.bincount(row * shape[1] + column, minlength=shape[0] * shape[1])
        self.counts = cells.reshape(shape).astype(float)

    def ari(self) -> float:
        def pairs(counts: np.ndarray) -> float:
            return float((counts * (counts - 1)).sum())

        first, second = pairs(self.counts.sum(axis=1)), pairs(self.counts.sum(axis=0))
        expected = first * second / max(pairs(self.counts.sum()), 1)
        room = (first + second) / 2 - expected
        return (pairs(self.counts) - expected) / room if room > 0 else 1.0

    def nmi(self) -> float:
        """Normalised by the geometric mean, as in the consensus search."""

        def entropy(counts: np.ndarray) -> float:
            shares = counts[counts > 0] / counts.sum()
            return float(-(shares * np.log(shares)).sum())

        if 1 in self.counts.shape:
            return float(self.counts.size == 1)
        first, second = entropy(self.counts.sum(axis=1)), entropy(self.counts.sum(axis=0))
        return (first + second - entropy(self.counts)) / (first * second) ** 0.5

    def dice(self) -> np.ndarray:
        return 2 * self.counts / (self.counts.sum(axis=1)[:, None] + self.counts.sum(axis=0))

    def best(self) -> dict[int, Match]:
        """For each label of the first, that of the second with the highest Dice."""
        dice = self.dice()
        matches = map(Match, self.columns[dice.argmax(axis=1)].tolist(), dice.max(axis=1).tolist())
        return dict(zip(self.rows.tolist(), matches, strict=True))


class Match(NamedTuple):
    label: int
    dice: float


@dataclass(frozen=True)
class Comparison:
    """All figures are over the voxels that both maps label."""

    ari: float
    nmi: float
    matches: dict[int, Match]  # each cluster's best match in the other map
    first: Parcellation
    second: Parcellation
    overlap: Overlap

    def named(self) -> Parcellation:
        """The first map, with each cluster named after its best match."""
        names = {
            label: self.second.names.get(match.label)
            or f"{_short(self.second.title)} {match.label}"
            for label, match in self.matches.items()
        }
        return replace(self.first, names=self.first.names | names)

    def renumbered(self) -> Parcellation:
        """The first map with the second's numbers and colours, matched one to one.

        Clusters without a partner get numbers above all of the second map's.
        """
        from scipy.optimize import linear_sum_assignment

        first, dice = self.first, self.overlap.dice()
        pairs = zip(*linear_sum_assignment(dice, maximize=True), strict=True)
        new = {
            int(self.overlap.rows[a]): int(self.overlap.columns[b]) for a, b in pairs if dice[a, b]
        }
        colors = {label: self.second.color_of(label) for label in new.values()}
        old, index = np.unique(first.values, return_inverse=True)
        spare = [label for label in old.tolist() if label and label not in new]
        new |= {label: int(self.second.values.max()) + at for at, label in enumerate(spare, 1)}
        labels = np.array([new.get(label, 0) for label in old.tolist()], np.int32)[index]
        splits = [(new[parent], new[child]) for parent, child in first.record.splits]
        names = {
            new[label]: name
            for label, name in first.names.items()
            if label in new and name != f"cluster {label}"
        }
        record = first.record.model_copy(update={"splits": splits})
        return replace(first, values=labels, names=names, colors=colors, record=record)

    def __str__(self) -> str:
        return f"ARI {self.ari:.3f}, NMI {self.nmi:.3f}"


def compare(first: MapLike, second: MapLike, *, same_space: bool = False) -> Comparison:
    """Compare two maps, or a map and an atlas, on the first one's grid.

    Maps known to be in different spaces are refused. Where the grids differ and a space is
    not known, `same_space` must vouch that they are one.
    """
    first, second = load(first), load(second)
    same_voxels = first.geometry.same_as(second.geometry)
    require_same_space(first.title, first.geometry, second.title, second.geometry)
    for each in first, second:
        if each.geometry.space.family is None and not (same_space or same_voxels):
            raise UnknownSpace(
                f"The space of {each.title} is not known; confirm that {first.title} and "
                f"{second.title} are in the same space."
            )
    theirs = second.geometry.resample(second.values, first.geometry)
    both = (first.values > 0) & (theirs > 0)
    if not both.any():
        raise InputError(f"{first.title} and {second.title} have no labelled voxel in common.")
    overlap = Overlap(first.values[both], theirs[both])
    return Comparison(overlap.ari(), overlap.nmi(), overlap.best(), first, second, overlap)


def _short(title: str) -> str:
    return title.split("_")[0].removesuffix(".gz").removesuffix(".nii")
