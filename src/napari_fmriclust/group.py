"""From many maps to one, and from a group's map back to one person's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .images.grid import Grid, require_one_grid, require_same_space
from .images.reading import ImageLike
from .memory import require_memory
from .methods.base import Clustering
from .methods.consensus import CombineSettings, as_clustering
from .pipeline import Runs, SettingsPath, finish, resolve
from .progress import Progress, reporting, silent
from .results.parcellation import Parcellation
from .results.record import Record
from .results.settings_file import SettingsFile
from .results.storage import MapLike, load
from .settings import Settings, Shape
from .signals.cache import SeriesCache
from .signals.preparation import Inputs, prepare

# An atlas is blurred by this share of its extent: about 10 mm FWHM for a human brain.
_ATLAS_BLUR = 0.055


def combine(
    maps: Sequence[MapLike],
    weights: Any = None,
    *,
    progress: Progress | bool = True,
    **options: Any,
) -> Parcellation:
    """Combine label images on one grid by ANMI consensus. Their masks may differ.

    The result has as many clusters as the input that agrees best with the rest, and an agreement
    map. `options` are `contiguous`, `min_island`, `max_iter`, `window` and `seed`.
    """
    from .algorithms.consensus import checked_weights, search_consensus
    from .algorithms.labels import number_by_size

    settings = CombineSettings.checked(**options)
    if isinstance(maps, str) or len(maps) < 2:
        raise InputError("Give at least two label images to combine.")
    weights = checked_weights(weights, len(maps))
    with reporting(progress) as report:
        grid, mask, labelings, paths = _stack(maps, weights, report)
        constrain, islands = None, 0
        if settings.contiguous:
            from .algorithms.lattice import neighbour_table
            from .methods.features import on_large_islands

            large = on_large_islands(neighbour_table(mask), settings.min_island, len(labelings))
            mask[mask], labelings, islands = large, labelings[large], int((~large).sum())
            constrain = _connecting(mask, labelings, weights, settings)
        found = search_consensus(
            labelings,
            weights,
            settings.max_iter,
            window=settings.window,
            seed=settings.seed,
            constrain=constrain,
            progress=report,
        )
    clustering = as_clustering(found, f"{len(maps)} maps", [])
    record = Record(
        method="combine",
        settings=settings.model_dump(),
        seed=settings.seed,
        left_out={"on small islands": islands},
        figures={**clustering.figures, "weights": weights.tolist()},
        description=clustering.description,
        references=clustering.references,
        notes=clustering.notes,
    )
    labels, agreement = np.zeros(mask.shape, np.int32), np.zeros(mask.shape, np.float32)
    labels[mask], agreement[mask] = number_by_size(found.labels) + 1, found.agreement
    return Parcellation(
        grid.from_ras(labels), grid, record, agreement=grid.from_ras(agreement), inputs=paths
    )


def _stack(
    maps: Sequence[MapLike], weights: np.ndarray, progress: Progress
) -> tuple[Grid, np.ndarray, np.ndarray, list[Path]]:
    """Voxels x maps, over the voxels that most of the weight labels. Holds one volume at a time."""
    reference: list[tuple[str, Grid]] = []
    packed, paths, subjects, support = [], [], set(), np.zeros(1)
    for index, (source, weight) in enumerate(zip(maps, weights, strict=True)):
        progress("Reading the maps", index / len(maps))
        each = load(source)
        require_one_grid([*reference, (each.title, each.grid)])
        if not reference or (each.grid.space.named and not reference[-1][1].space.named):
            reference.append((each.title, each.grid))
        labels = np.ascontiguousarray(each.grid.to_ras(each.labels))
        inside = labels > 0
        if not inside.any():
            raise InputError(f"{each.title} has no labelled voxel.")
        if index == 0:
            require_memory(14.0 * inside.sum() * len(maps), "Combining these maps")
        support = support + weight * inside
        compact = np.unique(labels[inside], return_inverse=True)[1]
        packed.append((np.packbits(inside), compact.astype(np.min_scalar_type(compact.max()))))
        paths += [*each.inputs, *([Path(source)] if isinstance(source, str | Path) else [])]
        subjects.add(each.grid.space.subject)
    mask = support >= weights.sum() / 2 * (1 - 1e-12)
    if not mask.any():
        raise InputError("No voxel is labelled by at least half of the weight.")
    labelings = np.empty((len(maps), int(mask.sum())), np.int32)
    for index, (bits, compact) in enumerate(packed):
        progress("Lining up the maps", index / len(maps))
        flat = np.full(mask.size, -1, np.int32)
        flat[np.unpackbits(bits, count=mask.size).view(bool)] = compact
        labelings[index] = flat[mask.ravel()]
    space = reference[-1][1].space
    space = replace(space, subject=None) if len(subjects) > 1 else space
    return replace(reference[0][1], space=space), mask, labelings.T, paths


def _connecting(
    mask: np.ndarray, labelings: np.ndarray, weights: np.ndarray, settings: Shape
) -> Any:
    """The constraint for contiguous parcels, where there are no series to say which pieces merge.

    Voxels get a random vector for each of their labels, so those labelled alike lie close.
    """
    from .algorithms.contiguity import make_contiguous
    from .algorithms.lattice import neighbour_table
    from .algorithms.voxels import Voxels
    from .methods.features import on_large_islands

    random, rows = np.random.default_rng(settings.seed), np.zeros((len(labelings), 32), np.float32)
    for labels, weight in zip(labelings.T, weights, strict=True):
        rows += weight**0.5 * random.standard_normal((labels.max() + 2, 32), np.float32)[labels]
    voxels = Voxels(rows, rows, neighbour_table(mask))

    def constrain(start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = int(start.max()) + 1
        on_large_islands(voxels.neighbours, settings.min_island, count)
        return make_contiguous(voxels, start, count), voxels.neighbours

    return constrain


def individualize(
    bold: Runs,
    atlas: MapLike,
    *,
    mask: ImageLike | None = None,
    confounds: Any = None,
    settings: SettingsPath = None,
    progress: Progress | bool = True,
    **options: Any,
) -> Parcellation:
    """Move an atlas's borders to fit one person's runs, keeping its numbers, names and colours.

    The atlas may be on any grid of the runs' space. Other arguments are those of `cluster`.
    """
    stored = SettingsFile.read(Path(settings)) if settings else None
    inputs = Inputs.open(bold, mask, confounds)
    checked = resolve(Settings, stored, options)
    with reporting(progress) as report:
        result = refine_atlas(
            stored.complete(inputs) if stored else inputs, load(atlas), checked, report
        )
    return (
        replace(result, inputs=[*result.inputs, Path(atlas)])
        if isinstance(atlas, str | Path)
        else result
    )


def refine_atlas(
    inputs: Inputs,
    atlas: Parcellation,
    settings: Settings,
    progress: Progress = silent,
    cache: SeriesCache | None = None,
) -> Parcellation:
    from .algorithms.adaptation import adapt, atlas_prior
    from .methods.features import voxels_of
    from .signals.smoothing import smooth

    run = inputs.runs[0]
    require_same_space(run.name, run.grid, atlas.title, atlas.grid)
    series = prepare(inputs, settings, progress, cache)
    given = series.sample(atlas.grid.resample(atlas.labels, series.grid))
    if not given.any():
        raise InputError(f"{atlas.title} labels no voxel of the mask of {run.name}.")
    series = series.restricted(given > 0)
    numbers, start = np.unique(given[given > 0], return_inverse=True)
    settings = Settings.among({**dict(settings), "n_clusters": len(numbers)})
    sides = series.grid.ras.voxel_size
    reach = _ATLAS_BLUR * (np.ptp(series.positions, axis=0).max() + sides.max())
    prior = atlas_prior(start, lambda maps: smooth(maps, series.mask, sides, reach, progress))
    labels = adapt(
        voxels_of(series, settings, progress), start, prior, settings.contiguous, progress
    )
    description = (
        f"The borders of an atlas of {len(numbers)} clusters were moved to fit these series, under "
        "size-normalised modularity (the k-means objective) with bonuses for agreeing with a "
        "voxel's 26 neighbours and with the atlas."
    )
    found = Clustering(labels, description, figures={"relabelled": float((labels != start).mean())})
    if absent := len(np.setdiff1d(atlas.labels, [0, *numbers])):
        found.notes.append(f"{absent} of the atlas's clusters lie outside the mask.")
    result = finish("individualize", inputs, settings, series, found, numbers)
    result.record.left_out["outside the atlas"] = int((given == 0).sum())
    return replace(
        result, names=atlas.names, colors=atlas.colors, inputs=result.inputs + atlas.inputs
    )
