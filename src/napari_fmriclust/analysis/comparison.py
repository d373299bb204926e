"""Compare two maps, renumber one after the other, or name one from an atlas."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.matching import require_same_space
from ..geometry.space import require_known_spaces
from ..results.labelmap import default_name, unused_labels
from ..results.parcellation import Parcellation
from ..results.storage import MapLike, load
from .overlap import Match, Overlap

# A cluster that lies more than this outside an atlas is not named after it.
_MOST_OUTSIDE = 0.75
# A map with over this many times the other's clusters holds parcels of them.
_FINER = 1.5


class NoOverlap(InputError):
    """Two maps label no item in common, as a nucleus and an atlas of the cortex."""


class Share(NamedTuple):
    label: int
    share: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """How two maps agree, over the items that both label.

    Attributes
    ----------
    ari, nmi : float
    matches : dict
        For each label of the first map, the second's `label` with the highest `dice`.
    shares : dict
        For each label of the first map, the second's `label` that holds most of it, and the
        `share` of all its items that this holds.
    overlap : Overlap
        The `counts` of common items, with the first map's labels as `rows` and the second's
        as `columns`.
    """

    first: Parcellation
    second: Parcellation
    resampled: np.ndarray = field(repr=False)  # the second's labels at the first's items
    overlap: Overlap = field(repr=False)

    @property
    def ari(self) -> float:
        return self.overlap.ari()

    @property
    def nmi(self) -> float:
        return self.overlap.nmi()

    @cached_property
    def matches(self) -> dict[int, Match]:
        return self.overlap.best()

    @cached_property
    def shares(self) -> dict[int, Share]:
        overlap = self.overlap
        labels = overlap.columns[overlap.counts.argmax(axis=1)]
        shares = overlap.counts.max(axis=1) / self._sizes
        found = map(Share, labels.tolist(), shares.tolist())
        return dict(zip(overlap.rows.tolist(), found, strict=True))

    @cached_property
    def partners(self) -> dict[int, int]:
        """The one-to-one pairs of the first's labels and the second's with the highest Dice."""
        from scipy.optimize import linear_sum_assignment

        dice, rows, columns = self.overlap.dice(), self.overlap.rows, self.overlap.columns
        pairs = zip(*linear_sum_assignment(dice, maximize=True), strict=True)
        return {int(rows[a]): int(columns[b]) for a, b in pairs if dice[a, b]}

    @cached_property
    def _sizes(self) -> np.ndarray:
        labels, sizes = np.unique(self.first.values[self.first.values > 0], return_counts=True)
        return sizes[np.searchsorted(labels, self.overlap.rows)]

    def differences(self) -> np.ndarray:
        """A flat vector of the first map's labels where the maps disagree, and zero elsewhere.

        Clusters are matched one to one, unless one map's are parcels of the other's.
        """
        overlap, own = self.overlap, self.first.values
        rows, columns = overlap.counts.shape
        agree = np.zeros((rows, columns), bool)
        if rows > _FINER * columns:
            agree[np.arange(rows), overlap.counts.argmax(axis=1)] = True
        elif columns > _FINER * rows:
            agree[overlap.counts.argmax(axis=0), np.arange(columns)] = True
        else:
            agree[overlap.cells(list(self.partners), list(self.partners.values()))] = True
        both = (own > 0) & (self.resampled > 0)
        both[both] = ~agree[overlap.cells(own[both], self.resampled[both])]
        return np.where(both, own, 0)

    def difference_map(self) -> Parcellation:
        """The first map's clusters, only where the second disagrees."""
        first = self.first
        return Parcellation(
            self.differences(),
            first.geometry,
            names=first.names,
            colors=first.colors,
            inputs=[*first.as_input, *self.second.as_input],
        )

    def named(self) -> Parcellation:
        """The first map, with each cluster named after that of the second which holds most of it.

        A cluster that lies almost wholly outside the second map keeps its name.
        """
        outside = 1 - self.overlap.counts.sum(axis=1) / self._sizes
        names = {
            label: atlas_name(self.second, host.label)
            for (label, host), share in zip(self.shares.items(), outside, strict=True)
            if share <= _MOST_OUTSIDE
        }
        return replace(self.first, names=self.first.names | names, inputs=self._inputs)

    @property
    def _inputs(self) -> list[Path]:
        return [*self.first.inputs, *self.second.as_input]

    def renumbered(self) -> Parcellation:
        """The first map with the second's numbers and colours, matched one to one.

        Clusters without a partner get numbers above all of the second map's.
        """
        first, new = self.first, dict(self.partners)
        colors = {label: self.second.color_of(label) for label in new.values()}
        old, index = np.unique(first.values, return_inverse=True)
        spare = [label for label in old.tolist() if label and label not in new]
        new |= zip(spare, unused_labels(self.second.numbers, len(spare)), strict=True)
        labels = np.array([new.get(label, 0) for label in old.tolist()], np.int32)[index]
        splits = [(new[parent], new[child]) for parent, child in first.record.splits]
        names = {
            new[label]: name
            for label, name in first.names.items()
            if label in new and name != default_name(label)
        }
        columns = {
            header: {new[label]: text for label, text in entries.items() if label in new}
            for header, entries in first.columns.items()
        }
        return replace(
            first,
            values=labels,
            names=names,
            colors=colors,
            columns=columns,
            inputs=self._inputs,
            record=first.record.model_copy(update={"splits": splits}),
        )

    def __str__(self) -> str:
        return f"ARI {self.ari:.3f}, NMI {self.nmi:.3f}"


def compare(first: MapLike, second: MapLike, *, same_space: bool = False) -> Comparison:
    """Compare two maps, or a map and an atlas, on the first one's grid.

    Parameters
    ----------
    first, second : Parcellation, path or image
        Maps known to be in different spaces are refused.
    same_space : bool
        Vouch that maps on other grids, of unknown space, are in one space.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> compare("networks_dseg.nii.gz", fetch_atlas("yeo7")).named().names  # doctest: +SKIP
    {1: 'Default', 2: 'Visual', 3: 'Somatomotor'}
    """
    first, second = load(first), load(second)
    theirs = labels_on(second, first.title, first.geometry, same_space=same_space)
    both = (first.values > 0) & (theirs > 0)
    if not both.any():
        raise NoOverlap(
            f"{first.title} and {second.title} have no labelled {first.geometry.noun} in common."
        )
    overlap = Overlap(first.values[both], theirs[both])
    return Comparison(first, second, theirs, overlap)


def labels_on(
    atlas: Parcellation, name: str, geometry: Geometry, *, same_space: bool
) -> np.ndarray:
    """An atlas's labels at the items of the image `name`, which must be in the same space."""
    require_same_space(name, geometry, atlas.title, atlas.geometry)
    if not (same_space or geometry.same_as(atlas.geometry)):
        other = "the other map" if atlas.title == name else atlas.title
        require_known_spaces([(name, geometry.space), (other, atlas.geometry.space)])
    return atlas.geometry.resample(atlas.values, geometry)


def atlas_name(atlas: Parcellation, label: int) -> str:
    """A label's name or, if it has none, one that says which atlas it is from."""
    short = atlas.title.split("_")[0].removesuffix(".gz").removesuffix(".nii")
    # The title of one of our own maps starts with its mask or its run.
    return atlas.names.get(label) or f"{atlas.record.method or short} {label}"
