"""From a group's map back to one person's."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..algorithms.adaptation import adapt, atlas_prior
from ..errors import InputError
from ..geometry.matching import require_same_space
from ..io.reading import ImageLike
from ..methods.base import Clustering
from ..methods.features import voxels_of
from ..progress import Progress, reporting, silent
from ..results.parcellation import Parcellation
from ..results.settings_file import SettingsFile
from ..results.storage import MapLike, load
from ..settings import Settings
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs
from ..signals.preparation import prepare
from .clustering import Runs, SettingsPath, resolve, to_parcellation

# An atlas is blurred by this share of its extent: about 10 mm FWHM for a human brain.
_ATLAS_BLUR = 0.055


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
        return refine_atlas(
            stored.complete(inputs) if stored else inputs, load(atlas), checked, report
        )


def refine_atlas(
    inputs: Inputs,
    atlas: Parcellation,
    settings: Settings,
    progress: Progress = silent,
    cache: SeriesCache | None = None,
) -> Parcellation:
    run = inputs.runs[0]
    require_same_space(run.name, run.geometry, atlas.title, atlas.geometry)
    series = prepare(inputs, settings, progress, cache)
    given = series.domain.gather(atlas.geometry.resample(atlas.values, series.geometry))
    if not given.any():
        raise InputError(f"{atlas.title} labels no voxel of the mask of {run.name}.")
    series = series.restricted(given > 0)
    numbers, start = np.unique(given[given > 0], return_inverse=True)
    settings = Settings.taken_from({**dict(settings), "n_clusters": len(numbers)})
    reach = _ATLAS_BLUR * (np.ptp(series.domain.positions, axis=0).max() + series.domain.spacing)
    prior = atlas_prior(start, lambda maps: series.domain.smooth(maps, reach, progress))
    labels = adapt(
        voxels_of(series, settings, progress), start, prior, settings.contiguous, progress
    )
    description = (
        f"The borders of an atlas of {len(numbers)} clusters were moved to fit these series, under "
        "size-normalised modularity (the k-means objective) with bonuses for agreeing with a "
        "voxel's 26 neighbours and with the atlas."
    )
    figures = {"relabelled": float((labels != start).mean()), "atlas": atlas.checksum}
    found = Clustering(labels, description, figures=figures)
    if absent := len(np.setdiff1d(atlas.values, [0, *numbers])):
        found.notes.append(f"{absent} of the atlas's clusters lie outside the mask.")
    result = to_parcellation("individualize", inputs, settings, series, found, numbers)
    result.record.left_out["outside the atlas"] = int((given == 0).sum())
    return replace(
        result, names=atlas.names, colors=atlas.colors, inputs=result.inputs + atlas.as_input
    )
