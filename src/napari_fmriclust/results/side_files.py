"""The masks, probabilities and other files saved beside a record, and how they are known."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from isal import isal_zlib

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.greyordinates import Greyordinates
from ..geometry.grid import Grid
from ..geometry.mesh import Mesh
from ..io.bids import stem
from ..io.cortices import with_saved_meshes
from ..io.image import BrainImage
from ..io.meshes import read_mesh
from ..io.reading import open_image, open_runs
from ..io.tables import Table, read_table
from ..io.text import read_json
from .probabilities import ProbabilityMaps
from .probability_files import (
    PROBSEG,
    checksum_of_maps,
    holds_probabilities,
    probseg_path,
    read_probabilities,
)
from .record import MeshEntry, Record, SideFile, record_if_sound

_ROLE = re.compile(r"_(mask|target|agreement|probseg|likeliest|mesh|confounds\d+)(\.[a-z]+)+$")


def beside(image: Path, ending: str) -> Path:
    return image.with_name(stem(image.name) + ending)


def checksum(values: np.ndarray) -> str:
    """Of values and not of bytes, which a change of line endings would alter."""
    finite = np.asarray(values[np.isfinite(values)], "<f4")
    return f"{isal_zlib.crc32(finite.tobytes()):08x}"


def checksum_of_json(content: object) -> str:
    return f"{isal_zlib.crc32(json.dumps(content, sort_keys=True).encode()):08x}"


def _open(path: Path) -> BrainImage:
    """A name that tells a hemisphere is of that one alone. The other is another result's."""
    return open_runs([path])[0] if path.is_file() else open_image(path)


def checksum_of_file(path: Path) -> str | None:
    with suppress(InputError):
        if path.suffix == ".json":
            return checksum_of_json(read_json(path))
        if holds_probabilities(path.name):
            return checksum_of_maps(open_image(path).frames())
        if path.name.endswith(".surf.gii"):
            return checksum(read_mesh(path)[0].points)
        is_table = path.suffix == ".tsv"
        return checksum(read_table(path).values if is_table else _open(path).frame())
    return None


@dataclass(frozen=True)
class SideFiles:
    """Files may have been renamed, and their old names may be another result's by now."""

    path: Path  # of the record
    record: Record

    @staticmethod
    def that_hold(path: Path) -> SideFiles | None:
        """Those that this file is one of, if it is still as it was saved."""
        roles = rf"_(mask|target|agreement|likeliest)$|(_desc-clusters)?{PROBSEG}$"
        name = re.sub(roles, "", stem(path.name))
        for sidecar in path.with_name(f"{name}_dseg.json"), path.with_name(f"{name}.json"):
            record = record_if_sound(sidecar)  # an image needs none
            if record and path in (files := SideFiles(sidecar, record)).side_paths():
                return files
        return None

    def find(self, entry: SideFile) -> Path | None:
        """Where the file is now, if it is still what was saved."""
        for path in self._candidates(entry):
            found = checksum_of_file(path)
            if found and entry.checksum in (None, found):
                return path
        return None

    def _candidates(self, entry: SideFile) -> Iterator[Path]:
        role = _ROLE.search(entry.name)
        if role is None:
            return
        if role[0].startswith(PROBSEG):
            yield probseg_path(self.path, role[0].removeprefix(PROBSEG))
        else:
            yield self.path.with_name(self.path.stem + role[0])
        if entry.checksum or self._has_no_other_owner(entry.name[: role.start()]):
            yield self.path.with_name(entry.name)

    def _has_no_other_owner(self, old_stem: str) -> bool:
        old = self.path.with_name(f"{old_stem}.json")
        return not old.exists() or record_if_sound(old) == record_if_sound(self.path)

    def image(self, entry: SideFile | None) -> BrainImage | None:
        path = self.find(entry) if entry else None
        if path is None:
            return None
        image = _open(path)
        image.geometry = self.placed(image.geometry)
        return image

    def probabilities(self, labels: np.ndarray, geometry: Geometry) -> ProbabilityMaps | None:
        """Those of the flat map that was saved. They do not hold for other labels."""
        for entry in self.record.probability_files[:1]:
            for path in dict.fromkeys(self._candidates(entry)):
                if found := read_probabilities(path, entry.checksum, labels, geometry):
                    return found
        return None

    def placed(self, geometry: Geometry) -> Geometry:
        """The geometry of one of the record's files, in the space and on the meshes as saved.

        That no longer holds for a file that was resampled since, or renamed after another space.
        """
        record, saved, space = self.record, self.record.coordinate_space, geometry.space
        if saved.name and record.n_items in (None, geometry.size):
            renamed = space.named and space.name not in (saved.name, "native")
            space = replace(space, subject=space.subject or saved.subject) if renamed else saved
        if isinstance(geometry, Greyordinates) and record.n_items == geometry.size:
            # A mesh may have shown that the space is not the usual one of so many vertices.
            space = saved if record.meshes and not space.named else space
            meshes = {entry.side: partial(self._mesh, entry) for entry in record.meshes}
            return with_saved_meshes(geometry, space, meshes)
        geometry = geometry.in_space(space)
        if record.registration and isinstance(geometry, Grid):
            return geometry.registered_by(record.registration)
        return geometry

    def _mesh(self, entry: MeshEntry) -> Mesh | None:
        if not (path := entry.file and self.find(entry.file)):
            return None
        return replace(read_mesh(path)[0], name=entry.name, owner=entry.owner, in_mni=entry.in_mni)

    def stored_confounds(self) -> list[Table]:
        """The table of each run, or none unless they are all there."""
        tables = []
        for entry in self.record.confounds_files:
            if (path := self.find(entry)) is None:
                return []
            tables.append(replace(read_table(path), name=entry.given_as or entry.name))
        return tables

    def side_paths(self) -> list[Path]:
        record = self.record
        entries = (
            record.mask_file,
            record.target_file,
            record.agreement_file,
            *record.probability_files,
            *(mesh.file for mesh in record.meshes),
            *record.confounds_files,
        )
        return [path for entry in entries if entry and (path := self.find(entry))]
