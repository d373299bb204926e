"""Dense CIFTI-2 files: dtseries, dscalar and dlabel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel import cifti2
from nibabel.arrayproxy import ArrayProxy
from nibabel.openers import ImageOpener

from ..errors import InputError
from ..geometry.greyordinates import Cortex, Greyordinates, Side
from ..geometry.grid import Grid
from ..geometry.space import Space
from .cortices import HemisphereFiles, in_space_of_meshes
from .files import reading, reading_data
from .image import BrainImage, FileImage, MatrixImage
from .label_tables import WRITTEN_BY_US, LabelTable, from_stored, labelled, to_stored
from .meshes import MeshPaths, given_meshes
from .surface_spaces import surface_space

_CORTICES: dict[str, Side] = {
    "CIFTI_STRUCTURE_CORTEX_LEFT": "L",
    "CIFTI_STRUCTURE_CORTEX_RIGHT": "R",
}
_EXTENSION = 32
_BLOCK_BYTES = 64_000_000


@dataclass(eq=False, kw_only=True)
class CiftiFile(FileImage):
    """Each greyordinate's series lies in one piece, so frames are gathered a block at a time."""

    geometry: Greyordinates

    def _stored(self) -> np.ndarray:
        """Columns x frames, mapped from the file."""
        self._check()
        with reading_data(self.name):
            return np.asarray(self.proxy.get_unscaled()).T

    def frame(self, index: int = 0) -> np.ndarray:
        return self._scaled(self.geometry.from_array(self._stored()[:, index]))

    def _stream(self, items: np.ndarray) -> Iterator[np.ndarray]:
        stored, columns = self._stored(), self.geometry.from_array(np.arange(self.geometry.size))
        columns, step = columns[items], max(1, _BLOCK_BYTES // (stored.itemsize * len(items)))
        for start in range(0, self.n_frames, step):
            frames = stored[:, start : start + step]
            block = np.empty((frames.shape[1], len(columns)), stored.dtype)
            # Turning a few columns at a time stays within the processor's cache.
            for first in range(0, len(columns), 512):
                block[:, first : first + 512] = frames[columns[first : first + 512]].T
            yield from map(self._scaled, block)


def open_cifti(header: Any, data: Any, path: Path | None, meshes: MeshPaths | None) -> BrainImage:
    name = path.name if path else "The image"
    rows, *others = (header.get_axis(index) for index in range(len(data.shape)))
    dense = isinstance(rows, cifti2.SeriesAxis | cifti2.ScalarAxis | cifti2.LabelAxis)
    if not (dense and len(others) == 1 and isinstance(others[0], cifti2.BrainModelAxis)):
        raise InputError(
            f"{name} is a parcellated or connectivity CIFTI file; "
            "give a dtseries, dscalar or dlabel file."
        )
    if data.shape != (len(rows), len(others[0])):
        raise InputError(f"{name} is damaged: its data and its CIFTI header differ in size.")
    geometry = _geometry(others[0], name, path, meshes)
    facts: dict[str, Any] = {"name": name, "geometry": geometry, "paths": [path] if path else []}
    image: BrainImage
    if isinstance(data, ArrayProxy) and data.file_like == str(path):
        image = CiftiFile(n_frames=len(rows), proxy=data, **facts)
    else:
        matrix = np.asarray(data)[:, geometry.columns]
        image = MatrixImage(n_frames=len(rows), matrix=matrix, **facts)
    if isinstance(rows, cifti2.SeriesAxis) and rows.unit == "SECOND":
        image.header_t_r = round(float(rows.step), 6)
    if isinstance(rows, cifti2.ScalarAxis) and len(rows) > 1:
        image.label_names = dict(enumerate(map(str, rows.name), 1))
    if not isinstance(rows, cifti2.LabelAxis):
        return image
    labels, table = from_stored(image.frame(), rows.label[0], rows.meta[0])
    image = labelled(MatrixImage(n_frames=1, matrix=labels[None], **facts), table)
    if len(rows) > 1:
        image.notes.append(
            f"{name} holds {len(rows)} maps, and the first was taken ({rows.name[0]}); "
            "wb_command -cifti-merge can take out another."
        )
    return image


def read_cifti(path: Path) -> tuple[Any, ArrayProxy]:
    """Its header and data. nibabel's loader refuses the many public files whose pixdim is 0."""
    with reading(path, "CIFTI-2"), ImageOpener(str(path)) as file:
        nifti: Any = nib.Nifti2Header.from_fileobj(file, check=False)
        [extension] = (each for each in nifti.extensions if each.get_code() == _EXTENSION)
        try:
            header = extension.get_content()
        except ValueError as error:
            if "version 1" not in str(error):
                raise
            raise InputError(
                f"{path.name} is CIFTI-1; convert it to CIFTI-2 with "
                "wb_command -file-convert -cifti-version-convert IN 2 OUT."
            ) from None
        proxy = ArrayProxy(str(path), nifti)
        return header, proxy.reshape(proxy.shape[4:])


def _geometry(
    axis: cifti2.BrainModelAxis, name: str, path: Path | None, meshes: MeshPaths | None
) -> Greyordinates:
    if unknown := axis.nvertices.keys() - _CORTICES.keys():
        raise InputError(f"{name} has a surface other than the two cortices: {min(unknown)}.")
    sides = {
        structure: side for structure, side in _CORTICES.items() if structure in axis.nvertices
    }
    given = given_meshes(meshes, list(sides.values())) if meshes else {}
    space = surface_space(name, int(axis.nvertices[next(iter(sides))])) if sides else Space()
    cortices, nuclei, columns, volume = [], [], [], None
    for structure, side in sides.items():
        own, count = np.flatnonzero(axis.name == structure), int(axis.nvertices[structure])
        columns.append(own[np.argsort(axis.vertex[own])])
        anatomy = HemisphereFiles(side, count, name, space, path, given.get(side))
        cortices.append(Cortex(side, count, axis.vertex[columns[-1]], anatomy))
    if structures := sorted(set(axis.name[axis.volume_mask].tolist())):
        volume = Grid(tuple(axis.volume_shape), np.array(axis.affine, float))
        flat = volume.to_array(np.arange(volume.size))
        for structure in structures:
            own = np.flatnonzero(axis.name == structure)
            voxels = flat[tuple(axis.voxel[own].T)]
            columns.append(own[np.argsort(voxels)])
            nuclei.append(np.sort(voxels))
    geometry = Greyordinates(
        tuple(cortices), space, tuple(nuclei), volume, axis=axis, columns=np.concatenate(columns)
    )
    return in_space_of_meshes(geometry) if given else geometry


def cifti_image(
    values: np.ndarray, geometry: Greyordinates, table: LabelTable | None, names: Sequence[str] = ()
) -> nib.Cifti2Image:
    """A dlabel with a `table`, and otherwise a dscalar of one or more maps, which have `names`."""
    maps = np.array([geometry.to_array(row) for row in np.atleast_2d(values)], np.float32)
    if table is None:
        rows: Any = cifti2.ScalarAxis(names or [f"map {at + 1}" for at in range(len(maps))])
    elif values.max() > 2**24:
        raise InputError("CIFTI cannot hold labels above 16,777,216 exactly; renumber the map.")
    else:
        rows = cifti2.LabelAxis(["clusters"], [to_stored(table)], [WRITTEN_BY_US])
    image = nib.Cifti2Image(maps, (rows, geometry.axis))
    intent = "ConnDenseScalar" if table is None else "ConnDenseLabel"
    image.nifti_header.set_intent(intent, name=intent)
    return image
