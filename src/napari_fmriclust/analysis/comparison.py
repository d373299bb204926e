"""Compare two maps, renumber one after the other, or name one from an atlas."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from ..errors import InputError, warn_of
from ..geometry.matching import Placed, confirmed, require_match, sampling_notes
from ..io.label_tables import with_distinct_names
from ..results.labelmap import default_color, default_name, unused_labels
from ..results.parcellation import Parcellation
from ..results.storage import MapLike, load
from .naming import Naming, atlas_name, borrowed, naming, network_of
from .overlap import Match, Overlap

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
    first, second : Parcellation
    resampled : ndarray
        The second's labels at the first's items.
    ari, nmi : float
    matches : dict
        For each label of the first map, the second's `label` with the highest `dice`.
    shares : dict
        For each label of the first map, the second's `label` that holds most of it, and the
        `share` of all its items that this holds.
    namings : dict
        For each label of the first map that matches the second, the `name` that it earns, and
        the `share` of it that this describes.
    overlap : Overlap
        The `counts` of common items, with the first map's labels as `rows` and the second's
        as `columns`.
    """

    first: Parcellation
    second: Parcellation
    resampled: np.ndarray = field(repr=False)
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
    def namings(self) -> dict[int, Naming]:
        return self._namings(by_network=True) | self._namings(by_network=False)

    def _namings(self, *, by_network: bool) -> dict[int, Naming]:
        """A network is too large to be named after parcels, but their names may state theirs."""
        numbers, sizes = np.unique(self.second.values[self.second.values > 0], return_counts=True)
        names = [atlas_name(self.second, label) for label in numbers.tolist()]
        # Labels of one name, as on the left and the right, count as one.
        kinds, kind = np.unique([*map(network_of, names)] if by_network else names, False, True)
        chance = np.bincount(kind, sizes) / sizes.sum()
        columns = kind[np.searchsorted(numbers, self.overlap.columns)]
        found = (
            naming(np.bincount(columns, row, len(kinds)) / size, chance, kinds.tolist())
            for row, size in zip(self.overlap.counts, self._sizes, strict=True)
        )
        return {at: each for at, each in zip(self.shares, found, strict=True) if each}

    @cached_property
    def partners(self) -> dict[int, int]:
        """The clusters that earn a label of the second map, which no two of them share.

        It is the label that holds most of the cluster, if it does so clearly, or if they
        have a Dice of a half. Of several such clusters, the one with the highest Dice has it.
        """
        namings, dice, earned = self._namings(by_network=False), self.overlap.dice(), []
        for label, found in namings.items():
            host = self.shares[label].label
            if (score := dice[self.overlap.cells(label, host)]) >= 0.5 or found.clear:
                earned.append((score, -label, host))
        best = {host: -label for _, label, host in sorted(earned)}
        return {label: host for host, label in best.items()}

    @cached_property
    def _sizes(self) -> np.ndarray:
        labels, sizes = np.unique(self.first.values[self.first.values > 0], return_counts=True)
        return sizes[np.searchsorted(labels, self.overlap.rows)]

    def differences(self) -> np.ndarray:
        """A flat vector of the first map's labels where the maps disagree, and zero elsewhere.

        Clusters are matched one to one, unless one map's are parcels of the other's.
        """
        from scipy.optimize import linear_sum_assignment

        overlap, own = self.overlap, self.first.values
        rows, columns = overlap.counts.shape
        agree = np.zeros((rows, columns), bool)
        if rows > _FINER * columns:
            agree[np.arange(rows), overlap.counts.argmax(axis=1)] = True
        elif columns > _FINER * rows:
            agree[overlap.counts.argmax(axis=0), np.arange(columns)] = True
        else:
            agree[linear_sum_assignment(overlap.dice(), maximize=True)] = True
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
        """The first map, with each cluster named after what holds most of it in the second.

        A mixture is called "A + B", and a cluster with under half in its one match "Partly A".
        Names that would repeat gain their labels. A cluster that matches nothing keeps its own
        name, unless that is one of the second map's.
        """
        first, stale = self.first, borrowed(self.first.names, self.second)
        names = {label: name for label, name in first.names.items() if label not in stale}
        names |= {label: found.name for label, found in self.namings.items()}
        return replace(first, names=_distinct(names), inputs=[*first.inputs, *self.second.as_input])

    def renumbered(self) -> Parcellation:
        """The first map, with the second's number and colour for each cluster that has a partner.

        The others get numbers and colours that the second map does not use.
        """
        first, second, new = self.first, self.second, dict(self.partners)
        old, index = np.unique(first.values, return_inverse=True)
        spare = [label for label in old.tolist() if label and label not in new]
        used = {*second.numbers, *second.names, *second.colors}
        colors = {label: second.color_of(label) for label in new.values()}
        taken, unused = set(map(second.color_of, used)), unused_labels(used, len(spare))
        palette = map(default_color, count(max(used) + 1))
        colors |= zip(unused, (color for color in palette if color not in taken), strict=False)
        new |= zip(spare, unused, strict=True)
        labels = np.array([new.get(label, 0) for label in old.tolist()], np.int32)[index]
        splits = [(new[parent], new[child]) for parent, child in first.record.splits]
        stale = borrowed(first.names, second)
        names = {at: name for at, name in first.names.items() if at not in stale}
        names |= {at: found.name for at, found in self.namings.items() if at in stale}
        names = {
            new[label]: name.removesuffix(f" ({label})")
            for label, name in names.items()
            if label in new and name != default_name(label)
        }
        columns = {
            header: {new[label]: text for label, text in entries.items() if label in new}
            for header, entries in first.columns.items()
        }
        return replace(
            first,
            values=labels,
            probability_maps=first.probability_maps and first.probability_maps.relabelled(new),
            names=_distinct(names),
            colors=colors,
            columns=columns,
            inputs=[*first.inputs, *second.as_input],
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
    theirs = labels_on(second, first.as_placed, same_space)
    if same_space:
        first = replace(first, geometry=confirmed(first.geometry, second.geometry))
    both = (first.values > 0) & (theirs > 0)
    if not both.any():
        raise NoOverlap(
            f"{first.title} and {second.title} have no labelled {first.geometry.noun} in common."
        )
    overlap = Overlap(first.values[both], theirs[both])
    return Comparison(first, second, theirs, overlap)


def labels_on(atlas: Parcellation, image: Placed, same_space: bool) -> np.ndarray:
    """An atlas's labels at the items of an image, which must be in the same space."""
    placed = atlas.as_placed
    require_match(placed, image, vouched=same_space)
    warn_of(sampling_notes(placed, image.geometry))
    return atlas.geometry.resample(atlas.values, image.geometry)


def _distinct(names: dict[int, str]) -> dict[int, str]:
    table = with_distinct_names({label: (name, "") for label, name in names.items() if name})
    return {label: name for label, (name, _) in table.items()}
