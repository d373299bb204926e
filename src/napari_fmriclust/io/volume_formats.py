"""What the headers of NIfTI, Analyze, MGH, AFNI, PAR/REC and MINC say of a volume."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.brikhead import AFNIImage
from nibabel.minc1 import Minc1Image
from nibabel.parrec import PARRECImage
from nibabel.spatialimages import SpatialImage

from ..errors import InputError
from ..geometry.grid import Grid
from ..geometry.space import Space
from ..memory import require_memory
from .bids import entities
from .files import reading_data
from .volume import ArrayVolume, FileVolume, Volume

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by NIfTI unit code; anything else is taken as mm
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
_AFNI_SECONDS = {77001: 1e-3, 77002: 1.0}
_AFNI_SPACE_CODES = {"ORIG": 1, "TLRC": 3, "TT_N27": 3}
_LABEL_INTENTS = (1002, 1003)
_GEOMETRY_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z"),
)


def as_volume(image: SpatialImage, path: Path | None) -> Volume:
    """Check the header. The data stays on disk, where the format allows."""
    name = path.name if path else "The image"
    proxy: Any = image.dataobj
    shape = _four_axes(name, image)
    grid, notes = _grid(name, image, shape[:3])
    facts: dict[str, Any] = {
        "name": name,
        "paths": [path] if path else [],
        "geometry": grid,
        "n_frames": shape[3],
        "notes": notes,
        "header_t_r": header_t_r(image) if shape[3] > 1 else None,
        "marked_as_labels": isinstance(image, nib.Nifti1Pair)
        and int(image.header["intent_code"]) in _LABEL_INTENTS,
    }
    if isinstance(proxy, ArrayProxy) and isinstance(proxy.file_like, str):
        proxy.file_like = str(Path(proxy.file_like).absolute())
        return FileVolume(proxy=proxy, **facts)
    if not isinstance(proxy, np.ndarray):
        require_memory(8.0 * np.prod(shape, dtype=float), name)
    with reading_data(name):
        array = np.asarray(proxy)
    if isinstance(image, Minc1Image) and array.ndim == 4:
        array = np.moveaxis(array, 0, -1)
    return ArrayVolume(array=array.reshape(shape), **facts)


def _four_axes(name: str, image: Any) -> tuple[int, ...]:
    shape = tuple(int(length) for length in image.shape)
    if isinstance(image, Minc1Image) and len(shape) == 4:
        shape = (*shape[1:], shape[0])
    if any(length != 1 for length in shape[4:]):
        raise InputError(f"{name} is {len(shape)}D, and only 3D and 4D images are supported.")
    if min(shape) < 1:
        raise InputError(f"{name} holds no voxels.")
    return (*shape, 1, 1, 1)[:4]


def _grid(name: str, image: Any, shape: tuple[int, ...]) -> tuple[Grid, list[str]]:
    header, code, geometry, notes = image.header, 0, None, []
    affine = np.array(header.get_best_affine() if image.affine is None else image.affine, float)
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError(f"{name} has no usable voxel-to-world transform in its header.")
    oriented = True
    if isinstance(image, nib.Nifti1Pair):
        code = _space_code(header)
        if np.allclose(affine, header.get_best_affine(), atol=1e-3):
            oriented, geometry = code > 0, _geometry_only(header, shape)
            notes += _compare_forms(name, header)
        affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0)
    elif isinstance(image, nib.AnalyzeImage):
        oriented = not np.allclose(affine, header.get_best_affine())  # true given an SPM .mat
    elif isinstance(image, AFNIImage):
        template = str(header.info.get("TEMPLATE_SPACE", ""))
        code = 4 if template.startswith("MNI") else _AFNI_SPACE_CODES.get(template, 0)
    if not oriented:
        notes.append(f"{name} does not state its orientation, so left and right are not known.")
    return Grid(shape, affine, Space.of(entities(name), code), oriented, geometry), notes


def _space_code(header: Any) -> int:
    """nibabel sets the sform's code to "aligned", and may leave the template's in the qform."""
    sform, qform = int(header["sform_code"]), int(header["qform_code"])
    if sform == 2 and qform > 2 and np.allclose(header.get_sform(), header.get_qform(), atol=0.05):
        return qform
    return sform or qform


def _compare_forms(name: str, header: Any) -> list[str]:
    if not (header["sform_code"] and header["qform_code"]):
        return []
    sform, qform = header.get_sform(), header.get_qform()
    if np.linalg.det(sform) * np.linalg.det(qform) < 0:
        raise InputError(
            f"The qform and sform of {name} disagree about left and right; correct the header."
        )
    if np.allclose(sform, qform, atol=0.05):
        return []
    return [f"The qform and sform of {name} differ; the sform was used."]


def _geometry_only(source: Any, shape: tuple[int, ...]) -> nib.Nifti1Header:
    """A fresh header, so that no free text from the source can reach an output."""
    header: Any = nib.Nifti1Header()
    header.set_data_shape(shape)
    for key in _GEOMETRY_FIELDS:
        header[key] = source[key]
    header["pixdim"][:4] = source["pixdim"][:4]
    header["xyzt_units"] = int(source["xyzt_units"]) & 7
    return header


def header_t_r(image: Any) -> float | None:
    header, unit = image.header, None
    if isinstance(image, nib.Nifti1Pair):
        unit = _SECONDS.get(int(header["xyzt_units"]) & 56)
    elif isinstance(image, AFNIImage):
        unit = _AFNI_SECONDS.get(header.info.get("TAXIS_NUMS", [0] * 3)[2])
    elif isinstance(image, nib.MGHImage):
        unit = 1e-3
    elif isinstance(image, PARRECImage):
        unit = 1.0
    return round(float(header.get_zooms()[3]) * unit, 6) if unit else None
