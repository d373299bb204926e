"""Carry a raw run's map to the person's T1 or to MNI space, by its registration."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..errors import InputError
from ..geometry.grid import Grid
from ..geometry.registration import Alignment
from ..geometry.space import Space
from ..io.writing import Writer
from .labelmap import LabelMap

Map = TypeVar("Map", bound=LabelMap)
ANATOMY, TEMPLATE = TARGETS = "anatomy", "MNI152"
_RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


def alignments(found: LabelMap) -> dict[str, Alignment]:
    """Those that the map has, by target."""
    fits = found.geometry.registration
    both = {ANATOMY: fits.anatomy, TEMPLATE: fits.template} if fits else {}
    return {target: fit for target, fit in both.items() if fit}


def alignment_to(found: LabelMap, target: str) -> Alignment:
    if target not in TARGETS:
        raise InputError(f"A map can be moved to {' or '.join(TARGETS)}, not to {target}.")
    if fit := alignments(found).get(target):
        return fit
    fits = found.geometry.registration
    if target == ANATOMY:
        raise InputError(
            f"{found.title} was not registered to a T1; cluster its raw run with --anatomy, "
            "and see the summary for whether they matched."
        )
    why = fits.failure if fits else "only maps of raw runs are, and only on the run's own voxels"
    raise InputError(f"{found.title} was not registered to the template: {why}.")


def placed(found: Map, matrix: np.ndarray, space: Space) -> Map:
    """The labels on the same voxels, which now lie in the world that `matrix` leads to."""
    assert isinstance(found.geometry, Grid)
    grid = found.geometry.moved(matrix, space)
    return found.carried(grid, lambda values: grid.from_array(found.geometry.to_array(values)))


def placed_in_template(found: Map) -> Map:
    """Any map that is not registered there stays as it is."""
    fit = alignments(found).get(TEMPLATE)
    return placed(found, np.array(fit.matrix), fit.target.space) if fit else found


def resampled(found: Map, fit: Alignment, step: int = 1) -> Map:
    """The map on every `step`th voxel of the target, each with its nearest voxel's label."""
    own, grid = found.geometry, Grid.of(fit.target)
    assert isinstance(own, Grid) and found.registration
    grid = grid if step == 1 else grid.coarsened(step)
    there = own.moved(np.array(fit.matrix))

    def carried(values: np.ndarray) -> np.ndarray:
        array = own.to_array(values.astype(np.uint8) if values.dtype == bool else values)
        return there.reslice(array, grid.ras).ravel().astype(values.dtype, copy=False)

    def if_any(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else carried(values)

    record, origin = found.record, found.registration
    sentence = f"The map was resampled onto the {fit.name}, by nearest voxel."
    return replace(
        found.carried(grid.registered_by(origin), carried),
        record=record.unscored(
            registration=origin, description=f"{record.description} {sentence}".strip()
        ),
        agreement_values=if_any(found.agreement_values),
        mask=if_any(found.mask),
        target_mask=if_any(found.target_mask),
        inputs=found.as_input,
        path=None,
    )


def on_common_voxels(found: Map, mm: float) -> Map:
    """A raw run's map in MNI space, on the template's voxels coarsened to about `mm`."""
    return resampled(found, alignment_to(found, TEMPLATE), max(1, round(mm)))


def transform_path(sidecar: Path, target: str) -> Path:
    return sidecar.with_name(f"{sidecar.stem}_to-{target}_xfm.txt")


def transform_files(found: LabelMap, sidecar: Path) -> dict[Path, Writer]:
    return {
        transform_path(sidecar, target): _itk_writer(np.array(fit.matrix))
        for target, fit in alignments(found).items()
        if not np.array_equal(fit.matrix, np.eye(4))
    }


def _itk_writer(matrix: np.ndarray) -> Writer:
    """ITK moves an image by taking the target's points to the source's, in LPS coordinates."""
    back = _RAS_TO_LPS @ np.linalg.inv(matrix) @ _RAS_TO_LPS
    numbers = " ".join(f"{value:.10g}" for value in (*back[:3, :3].ravel(), *back[:3, 3]))
    text = (
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {numbers}\nFixedParameters: 0 0 0\n"
    )
    return lambda path: path.write_bytes(text.encode())
