"""Save a map as a BIDS derivative."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.greyordinates import SIDE_NAMES, known_meshes
from ..io.bids import entities
from ..io.hemispheres import hemisphere_path
from ..io.meshes import mesh_image
from ..io.outputs import image_files, output_paths, usual_ending
from ..io.reading import open_image
from ..io.text import read_json, write_json
from ..io.tsv import write_tsv
from ..io.writing import Writer, check_targets, write_together
from .label_tsv import MEASURED_COLUMNS, MNI_COLUMNS, write_table
from .labelmap import LabelMap, default_entry
from .moving import TARGETS, transform_files, transform_path
from .probability_files import is_probseg, probability_files, probseg_path
from .record import MeshEntry, Record, SideFile, record_if_sound
from .side_files import SideFiles, beside, checksum, checksum_of_file, checksum_of_json

_MAP_ENDING = re.compile(r"(?<!\.dtseries)\.nii(\.gz)?$|\.label\.gii$", re.I)
_PROBSEG = "Each label's probabilities, in rising order, saved by napari-fmriclust."
_MAP_ENDINGS = (".nii", ".nii.gz", ".dlabel.nii", ".label.gii")


def check_output(
    path: Path,
    geometry: Geometry,
    inputs: Iterable[Path],
    overwrite: bool,
    others: Iterable[Path] = (),
) -> None:
    """Refuse a name under which a map cannot, or must not, be saved."""
    images, sidecar, inputs = output_paths(path, geometry), beside(path, ".json"), list(inputs)
    earlier = record_if_sound(sidecar)  # a damaged one can be replaced too
    is_map = earlier.labels_checksum if earlier else any(map(os.path.lexists, images))
    # rest.json is not the sidecar of rest.dtseries.nii once it is the record of rest.dlabel.nii.
    owners = [at for at in inputs if not (earlier and is_map) or _MAP_ENDING.search(at.name)]
    protected = [*inputs, *(beside(source, end) for source in owners for end in (".json", ".tsv"))]
    check_targets([*images, beside(path, ".tsv"), sidecar, *others], protected, overwrite)
    hemispheres = [] if path in images else [hemisphere_path(path, side) for side in SIDE_NAMES]
    for other in hemispheres:
        if other not in images and other.exists():
            raise InputError(
                f"{other.name} would be taken for this map's too; choose another name."
            )
    for twin in (beside(path, ending) for ending in _MAP_ENDINGS):
        if twin.name.lower() != path.name.lower() and _frames_in(twin) == 1:
            raise InputError(
                f"{twin.name} would share this map's .json and .tsv; choose another name."
            )
    # Overwriting replaces an earlier map, and nothing else that happens to share its name.
    for file in [] if is_map else [sidecar, beside(path, ".tsv")]:
        if file.exists():
            raise InputError(f"{file.name} is not part of a map; choose another name.")
    if not earlier and _frames_in(images[0]) > 1:
        raise InputError(f"{images[0].name} is a run and is never replaced; choose another name.")


def _frames_in(path: Path) -> int:
    with suppress(InputError):
        return open_image(path).n_frames
    return 0


def save(
    parcellation: LabelMap,
    path: Path,
    *,
    overwrite: bool,
    amend: Writer | None = None,
    held: LabelMap | None = None,
    probseg: bool = False,
) -> list[Path]:
    """Gives the files written. `amend` is that of `write_together`.

    `held` is the map that stays open, if that lacks some of these names and colours.
    """
    geometry, sidecar, table = parcellation.geometry, beside(path, ".json"), beside(path, ".tsv")
    images = image_files(path, parcellation.values, geometry, parcellation.label_table)
    record, extras = _with_side_files(parcellation, path, probseg)
    entries = (held or parcellation).label_table.items()
    record.label_table = {label: at for label, at in entries if at != default_entry(label)}
    check_output(path, geometry, parcellation.inputs, overwrite, extras)
    obsolete = replaceable_side_files(sidecar, record, geometry, parcellation.inputs)
    files: dict[Path, Writer] = {
        sidecar: partial(write_json, content=_as_bids(record, path, geometry)),
        table: partial(write_table, parcellation),
    }
    # The labels come last, so where they are, the rest is too.
    write_together(
        files | extras | images,
        overwrite=overwrite,
        obsolete=[file for file in obsolete if file not in extras],
        amend=amend,
    )
    return [*images, sidecar, table, *extras]


def add_side_image(
    files: dict[Path, Writer], sidecar: Path, role: str, values: np.ndarray, geometry: Geometry
) -> SideFile:
    """`x_dseg.json` has `x_dseg_mask.nii.gz`, which cannot be the name of fMRIPrep's own."""
    path = sidecar.with_name(f"{sidecar.stem}_{role}{usual_ending(geometry, labels=False)}")
    files |= image_files(path, values, geometry)
    return SideFile(name=path.name, checksum=checksum(values))


def replaceable_side_files(
    sidecar: Path, record: Record, geometry: Geometry, inputs: Iterable[Path]
) -> list[Path]:
    """The side files of the record that `record` replaces. Refuses to replace the user's own."""
    earlier = record_if_sound(sidecar)
    ours = SideFiles(sidecar, earlier).side_paths() if earlier else []
    stems = f"{sidecar.stem}_", probseg_path(sidecar, ".").name
    ours = [path for path in ours if path.name.startswith(stems)]
    entries = [record.mask_file, record.target_file]
    # Of a map whose record is lost, only masks and probsegs have names that a user would choose.
    lost = not earlier and sidecar.with_suffix(".tsv").exists()
    if not (lost and _may_have_our_probseg(sidecar)):
        entries += record.probability_files
    if not lost:
        entries += [record.agreement_file, *record.confounds_files]
        entries += [mesh.file for mesh in record.meshes]
    for entry in filter(None, entries):
        path = sidecar.with_name(entry.name)
        taken = any(map(os.path.lexists, _files_of(path, geometry)))
        if taken and path not in ours and checksum_of_file(path) != entry.checksum:
            raise InputError(
                f"{path.name} is not as it was saved with {sidecar.name}, so it is never "
                "replaced; move it away, or choose another name."
            )
    protected = {source.resolve() for source in inputs}
    files = [file for path in ours for file in _files_of(path, geometry)]
    if earlier and earlier.registration:
        files += filter(Path.exists, (transform_path(sidecar, target) for target in TARGETS))
    return [file for file in files if file.resolve() not in protected]


def _may_have_our_probseg(sidecar: Path) -> bool:
    """Its JSON says so, or is as damaged as the record."""
    path = probseg_path(sidecar, ".json")
    with suppress(InputError):
        return read_json(path).get("Description") == _PROBSEG
    return path.exists()


def _files_of(path: Path, geometry: Geometry) -> list[Path]:
    with suppress(InputError):  # a table, or an image of another kind
        return output_paths(path, geometry, labels=False)
    return [path]


def _with_side_files(
    parcellation: LabelMap, path: Path, probseg: bool
) -> tuple[Record, dict[Path, Writer]]:
    geometry, sidecar = parcellation.geometry, beside(path, ".json")
    record = parcellation.record.model_copy()
    record.labels_checksum, record.coordinate_space = parcellation.checksum, geometry.space
    record.n_items, record.registration = geometry.size, parcellation.registration
    if parcellation.layout.title:  # a BIDS table starts with its header
        record = record.model_copy(update={"TableTitle": parcellation.layout.title})
    files = transform_files(parcellation, sidecar)

    def add(role: str, values: np.ndarray | None, dtype: type) -> SideFile | None:
        if values is None:
            return None
        return add_side_image(files, sidecar, role, values.astype(dtype), geometry)

    record.meshes = _add_meshes(files, sidecar, geometry) or record.meshes
    record.mask_file = add("mask", parcellation.mask, np.uint8)
    record.target_file = add("target", parcellation.target_mask, np.uint8)
    record.agreement_file = add("agreement", parcellation.agreement_values, np.float32)
    entry, images = probability_files(parcellation, sidecar, probseg)
    files.update(images)
    record.probability_files = [entry] if entry else []
    if entry and is_probseg(entry.name):
        names = list(map(parcellation.name_of, parcellation.numbers))
        content = {"Description": _PROBSEG, "LabelMap": names, **_keys_of(path, geometry)}
        target = probseg_path(sidecar, ".json")
        files[target] = partial(write_json, content=content)
        record.probability_files += [SideFile(name=target.name, checksum=checksum_of_json(content))]
    # Tables that were missing when the map was opened stay listed, so that they are asked for.
    record.confounds_files = [
        entry.model_copy(update={"checksum": entry.checksum or "lost"})
        for entry in ([] if parcellation.confounds else record.confounds_files)
    ]
    for number, table in enumerate(parcellation.confounds, 1):
        target = beside(path, f"_confounds{number}.tsv")
        files[target] = partial(write_tsv, header=table.columns, rows=table.values.tolist())
        record.confounds_files.append(
            SideFile(name=target.name, checksum=checksum(table.values), given_as=table.name)
        )
    return record, files


def _add_meshes(files: dict[Path, Writer], sidecar: Path, geometry: Geometry) -> list[MeshEntry]:
    """They are copied, as a record names no folder. A template's is found again by its space."""
    entries = []
    for side, mesh in known_meshes(geometry).items():
        entries.append(MeshEntry(side=side, name=mesh.name, owner=mesh.owner, in_mni=mesh.in_mni))
        if not mesh.standard:
            path = sidecar.with_name(f"{sidecar.stem}_mesh.{side.lower()}h.surf.gii")
            entries[-1].file = SideFile(name=path.name, checksum=checksum(mesh.points))
            files[path] = mesh_image(mesh, side).to_filename
    return entries


def _as_bids(record: Record, path: Path, geometry: Geometry) -> dict[str, Any]:
    """The record with the keys that BIDS asks of a derivative of this name."""
    keys = {"Description": "A parcellation, saved by napari-fmriclust."} | _keys_of(path, geometry)
    if geometry.registration and geometry.registration.template:
        keys |= MNI_COLUMNS
    content = record.model_dump(mode="json")
    return content | {
        key: at for key, at in (keys | MEASURED_COLUMNS).items() if key not in content
    }


def _keys_of(path: Path, geometry: Geometry) -> dict[str, Any]:
    """Those that the entities of its name call for."""
    named, space, keys = entities(path.name), geometry.space, {}
    if "space" in named:
        template = re.sub(r"(?<=fsaverage)\d|\+.*", "", named["space"])
        keys["SpatialReference"] = (
            "orig"
            if space.family == "native"
            else f"https://github.com/templateflow/tpl-{template}"
        )
    for entity, key in ("res", "Resolution"), ("den", "Density"):
        if entity in named:
            keys[key] = geometry.describe()
    return keys
