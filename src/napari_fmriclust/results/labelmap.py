"""A map of clusters, with what is known of how it was made."""

from __future__ import annotations

import colorsys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from isal import isal_zlib
from nibabel.affines import apply_affine

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.grid import Grid
from ..geometry.matching import Placed
from ..geometry.registration import Registration
from ..io.label_tables import with_distinct_names
from ..io.lookup import Layout
from ..io.outputs import LabelTable, as_image
from ..io.tables import Table
from ..memory import require_memory
from .edits import Edit
from .probabilities import ProbabilityMaps
from .record import Record

_PAINT = Edit(kind="paint")
# Far apart from each other, and from the greys of anatomy.
_FIRST_COLORS = (
    *("#e8392e", "#2f7de1", "#3dbb4a", "#f7d023", "#a94fd6", "#ff8c1f", "#27d3d8", "#ff85c8"),
    *("#9b5e2a", "#b9f05a", "#137a6e", "#c9b3ff", "#9c1747", "#ffd2a1", "#2a35a8", "#8a8f14"),
    *("#a8f5cf", "#f01fb0", "#8ccaff", "#5b2478"),
)
_GOLDEN_TURN = 0.6180339887


def default_color(label: int) -> str:
    if 1 <= label <= len(_FIRST_COLORS):
        return _FIRST_COLORS[label - 1]
    saturation, value = (0.9, 0.55, 0.75)[label % 3], (1.0, 0.7, 0.9, 0.8)[label % 4]
    channels = colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, saturation, value)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def default_name(label: int) -> str:
    return f"cluster {label}"


def default_entry(label: int) -> tuple[str, str]:
    return default_name(label), default_color(label)


class Cluster(NamedTuple):
    label: int
    name: str
    color: str
    size: int  # voxels
    centre: tuple[float, float, float]  # world x, y, z in mm


@dataclass(frozen=True, eq=False)
class LabelMap:
    """Labels from 1 for each item of a geometry, with 0 for no cluster."""

    values: np.ndarray = field(repr=False)
    geometry: Geometry = field(repr=False)
    record: Record = field(default_factory=Record, repr=False)
    title: str = "the map"
    names: dict[int, str] = field(default_factory=dict, repr=False)
    colors: dict[int, str] = field(default_factory=dict, repr=False)
    # The columns that users added to the TSV: by header, each label's text.
    columns: dict[str, dict[int, str]] = field(default_factory=dict, repr=False)
    layout: Layout = field(default_factory=Layout, repr=False)  # of the TSV that it came with
    agreement_values: np.ndarray | None = field(default=None, repr=False)
    probability_maps: ProbabilityMaps | None = field(default=None, repr=False)
    mask: np.ndarray | None = field(default=None, repr=False)  # one that the user gave
    target_mask: np.ndarray | None = field(default=None, repr=False)  # likewise
    confounds: list[Table] = field(default_factory=list, repr=False)  # likewise
    inputs: list[Path] = field(default_factory=list, repr=False)  # never to be overwritten
    path: Path | None = field(default=None, repr=False)  # that it was opened from

    @property
    def as_placed(self) -> Placed:
        """For the checks that it matches a run or another map."""
        return Placed(self.title, self.geometry, self.values)

    @property
    def registration(self) -> Registration | None:
        """That of the raw run that it was made from, also once the map has been moved."""
        return self.record.registration or self.geometry.registration

    @property
    def labels(self) -> np.ndarray:
        """The labels in the shape and order of the source's own array."""
        return self.geometry.to_array(self.values)

    @property
    def agreement(self) -> np.ndarray | None:
        """For a consensus: the share of its inputs that back each label, shaped as `labels`."""
        shares = self.agreement_values
        return None if shares is None else self.geometry.to_array(shares)

    @property
    def labels_img(self) -> Any:
        """The labels as an image of the source's kind."""
        return as_image(self.values, self.geometry, self.label_table)

    @property
    def agreement_img(self) -> Any:
        """`agreement` as an image of the source's kind."""
        shares = self.agreement_values
        return None if shares is None else as_image(shares, self.geometry)

    @property
    def probabilities(self) -> np.ndarray | None:
        """Shaped as `labels`, with a last axis that has each label's map, in their order."""
        maps = self._each_labels_map()
        return None if maps is None else np.stack(list(map(self.geometry.to_array, maps)), axis=-1)

    @property
    def probabilities_img(self) -> Any:
        """`probabilities` as an image of the source's kind."""
        maps = self._each_labels_map()
        return None if maps is None else as_image(maps, self.geometry)

    def _each_labels_map(self) -> np.ndarray | None:
        if self.probability_maps is None:
            return None
        numbers = self.numbers
        require_memory(8.0 * len(numbers) * self.geometry.size, "A map for each label")
        return np.array(list(map(self.probability_maps.of, numbers)))

    @property
    def numbers(self) -> list[int]:
        """The labels in use, in rising order."""
        return np.unique(self.values[self.values > 0]).tolist()

    @property
    def label_table(self) -> LabelTable:
        return {label: (self.name_of(label), self.color_of(label)) for label in self.numbers}

    @property
    def distinct_names(self) -> dict[int, str]:
        """For columns and legends: a name that repeats gains its label."""
        return {label: name for label, (name, _) in with_distinct_names(self.label_table).items()}

    @property
    def as_input(self) -> list[Path]:
        """The files that a result made from this map must not replace."""
        return [*self.inputs, *filter(None, [self.path])]

    @property
    def figures(self) -> dict[str, float | None]:
        return self.record.figures

    @property
    def checksum(self) -> str:
        ordered = np.ascontiguousarray(self.values, "<i4")
        return f"{isal_zlib.crc32(ordered.tobytes()):08x}"

    def name_of(self, label: int) -> str:
        """The name of the cluster with this `label`: its own, or the default."""
        return self.names.get(label) or default_name(label)

    def color_of(self, label: int) -> str:
        """The colour of the cluster with this `label`, as #rrggbb."""
        return self.colors.get(label) or default_color(label)

    def entry_as_saved(self, label: int) -> tuple[str, str]:
        """The name and colour that a label had when the map's record was written."""
        return self.record.label_table.get(label, default_entry(label))

    def clusters(self) -> list[Cluster]:
        """The `label`, `name`, `color`, `size` in items and `centre` in mm of each."""
        items = np.flatnonzero(self.values)
        labels, index, sizes = np.unique(
            self.values[items], return_inverse=True, return_counts=True
        )
        sums = [np.bincount(index, axis) for axis in self.geometry.positions(items).T]
        centres = (np.column_stack(sums) / sizes[:, None]).tolist()
        return [
            Cluster(label, self.name_of(label), self.color_of(label), size, tuple(centre))
            for label, size, centre in zip(labels.tolist(), sizes.tolist(), centres, strict=True)
        ]

    def mni_centres(self) -> dict[int, tuple[float, float, float]]:
        """Each cluster's centre in MNI mm, if this is the map of a registered raw run."""
        grid = self.geometry
        if not isinstance(grid, Grid) or grid.space.family == "MNI" or grid.to_template is None:
            return {}
        return {
            each.label: tuple(apply_affine(grid.to_template, each.centre).tolist())
            for each in self.clusters()
        }

    def with_values(self, values: np.ndarray, edit: Edit = _PAINT) -> Self:
        """This map after an edit. Its scores and tree no longer hold, and are dropped."""
        if np.array_equal(values, self.values):
            return self
        edits = self.record.edits
        # One entry stands for all the strokes of a brush.
        edits = edits if edits[-1:] == [edit] else [*edits, edit]
        record = self.record.unscored(edited=True, edits=edits)
        shares = self.agreement_values
        shares = None if shares is None else np.where(values == self.values, shares, 0)
        maps = self.probability_maps
        if maps and edit.kind == "paint":
            maps = maps.painted(self.values, values)
        elif maps:  # they do not say how a cluster's share would be divided
            whole = edit.kind == "merge" or not edit.into
            maps = maps.following(self.values, values) if whole else None
        return replace(
            self, values=values, record=record, agreement_values=shares, probability_maps=maps
        )

    def resampled(self, target: Geometry) -> Self:
        """The labels and probabilities on another geometry, without the masks or agreement."""
        return self.carried(target, lambda values: self.geometry.resample(values, target))

    def carried(self, target: Geometry, carry: Callable[[np.ndarray], np.ndarray]) -> Self:
        """As `resampled`, where `carry` takes a flat vector there."""
        maps = self.probability_maps
        return replace(
            self,
            values=carry(self.values),
            geometry=target,
            probability_maps=maps and replace(maps, rows=carry(maps.rows)),
            agreement_values=None,
            mask=None,
            target_mask=None,
        )

    def forgetting(self, labels: Collection[int]) -> Self:
        """This map without the names, colours and other entries of these labels."""

        def kept(entries: dict[int, str]) -> dict[int, str]:
            return {label: text for label, text in entries.items() if label not in labels}

        columns = {header: kept(entries) for header, entries in self.columns.items()}
        return replace(self, names=kept(self.names), colors=kept(self.colors), columns=columns)

    def cut(self, n_clusters: int) -> Self:
        """The coarser map at a level of the tree of splits. Clusters keep number and colour.

        Parameters
        ----------
        n_clusters : int
            From 1 to the map's own count. `Inspection.with_tree` gives any map a tree.
        """
        splits = self.record.splits
        if not isinstance(n_clusters, Integral) or not 1 <= n_clusters <= len(splits) + 1:
            raise InputError(f"This map's tree has levels from 1 to {len(splits) + 1}.")
        if n_clusters == len(splits) + 1:
            return self
        merged = {parent for parent, _ in splits[n_clusters - 1 :]}
        sentence = f"The map's tree of splits was then cut at {n_clusters} clusters."
        record = self.record.unscored(
            splits=splits[: n_clusters - 1], description=f"{self.record.description} {sentence}"
        )
        from ..algorithms.labels import cut_tree

        # Labels can be far too high to index a table.
        labels, ranks = np.unique(self.values, return_inverse=True)
        ranked = [(parent, child) for parent, child in np.searchsorted(labels, splits).tolist()]
        gone = {child for _, child in splits[n_clusters - 1 :]}
        kept, maps = self.forgetting(gone), self.probability_maps
        values = labels[cut_tree(ranks, ranked, n_clusters)]
        return replace(
            kept,
            values=values,
            record=record,
            names={label: name for label, name in kept.names.items() if label not in merged},
            agreement_values=None,
            probability_maps=maps and maps.following(self.values, values),
        )


def unused_labels(used: Collection[int], count: int) -> list[int]:
    """The next labels above those in use or, where there is no room above, the lowest free."""
    highest = max(used, default=0)
    if highest + count <= np.iinfo(np.int32).max:
        return list(range(highest + 1, highest + count + 1))
    return sorted(set(range(1, len(used) + count + 1)).difference(used))[:count]
