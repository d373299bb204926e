"""A map of clusters, with what is known of how it was made."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import numpy as np
from isal import isal_zlib
from nibabel.affines import apply_affine

from ..algorithms.labels import cut_tree
from ..errors import InputError
from ..geometry.grid import Grid
from ..io.tables import Table
from .colors import default_color
from .record import Record


class Cluster(NamedTuple):
    label: int
    name: str
    color: str
    size: int  # voxels
    centre: tuple[float, float, float]  # world x, y, z in mm


@dataclass(frozen=True, eq=False)
class Parcellation:
    """Labels from 1 on the source's own grid, with 0 for no cluster."""

    labels: np.ndarray = field(repr=False)
    grid: Grid = field(repr=False)
    record: Record = field(default_factory=Record, repr=False)
    title: str = "the map"
    names: dict[int, str] = field(default_factory=dict, repr=False)
    colors: dict[int, str] = field(default_factory=dict, repr=False)
    agreement: np.ndarray | None = field(default=None, repr=False)
    mask: np.ndarray | None = field(default=None, repr=False)  # one that the user gave
    confounds: list[Table] = field(default_factory=list, repr=False)  # likewise
    inputs: list[Path] = field(default_factory=list, repr=False)  # never to be overwritten
    path: Path | None = field(default=None, repr=False)  # that it was opened from

    @property
    def labels_img(self) -> nib.Nifti1Image:
        small = self.labels.max() <= np.iinfo(np.int16).max
        image = self.grid.image(self.labels.astype(np.int16 if small else np.int32))
        image.header.set_intent("label")
        return image

    @property
    def agreement_img(self) -> nib.Nifti1Image | None:
        """For a consensus: the share of its inputs that back each voxel's label."""
        return None if self.agreement is None else self.grid.image(self.agreement)

    @property
    def as_input(self) -> list[Path]:
        """The files that a result made from this map must not replace."""
        return [*self.inputs, *filter(None, [self.path])]

    @property
    def figures(self) -> dict[str, object]:
        return self.record.figures

    @property
    def checksum(self) -> str:
        ordered = np.ascontiguousarray(self.grid.to_ras(self.labels), "<i4")
        return f"{isal_zlib.crc32(ordered.tobytes()):08x}"

    def name_of(self, label: int) -> str:
        return self.names.get(label) or f"cluster {label}"

    def color_of(self, label: int) -> str:
        return self.colors.get(label) or default_color(label)

    def clusters(self) -> list[Cluster]:
        voxels = np.nonzero(self.labels)
        labels, index, sizes = np.unique(
            self.labels[voxels], return_inverse=True, return_counts=True
        )
        means = np.column_stack([np.bincount(index, axis) / sizes for axis in voxels])
        centres = apply_affine(self.grid.affine, means).tolist()
        return [
            Cluster(label, self.name_of(label), self.color_of(label), size, tuple(centre))
            for label, size, centre in zip(labels.tolist(), sizes.tolist(), centres, strict=True)
        ]

    def with_labels(self, labels: np.ndarray) -> Parcellation:
        """This map after editing. Its scores and tree no longer hold, and are dropped."""
        if np.array_equal(labels, self.labels):
            return self
        record = self.record.unscored(edited=True)
        agreement = None if self.agreement is None else self.agreement * (labels == self.labels)
        return replace(self, labels=labels, record=record, agreement=agreement)

    def cut(self, n_clusters: int) -> Parcellation:
        """The coarser map at a level of the tree of splits. Clusters keep number and colour."""
        splits = self.record.splits
        if not 1 <= n_clusters <= len(splits) + 1:
            raise InputError(f"This map's tree has levels from 1 to {len(splits) + 1}.")
        if n_clusters == len(splits) + 1:
            return self
        merged = {parent for parent, _ in splits[n_clusters - 1 :]}
        sentence = f"The map's tree of splits was then cut at {n_clusters} clusters."
        record = self.record.unscored(
            splits=splits[: n_clusters - 1], description=f"{self.record.description} {sentence}"
        )
        return replace(
            self,
            labels=cut_tree(self.labels, splits, n_clusters),
            record=record,
            names={label: name for label, name in self.names.items() if label not in merged},
            agreement=None,
        )

    def summary(self) -> str:
        """What ran, on what, and what was left out, in a few lines."""
        from .prose import summary

        return summary(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the labels, with a .tsv and a .json of the same name. Gives the files written."""
        from .storage import save

        return save(self, Path(path), overwrite)
