"""The functions that make a person's map, and that move it into another space."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..errors import warn_of
from ..geometry.grid import Grid
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike
from ..io.tables import ConfoundsLike
from ..progress import Progress, reporting
from ..results.moving import TEMPLATE, alignment_to, resampled
from ..results.parcellation import Parcellation
from ..results.probability_atlas import load_atlas
from ..results.storage import MapLike, load
from .request import MaskLabels, Request, Runs, SettingsPath


def cluster(
    bold: Runs,
    method: str | None = None,
    *,
    mask: MapLike | None = None,
    mask_labels: MaskLabels = None,
    target: ImageLike | None = None,
    n_clusters: int | str | None = None,
    confounds: ConfoundsLike = None,
    anatomy: ImageLike | None = None,
    surface: MeshPaths | None = None,
    settings: SettingsPath = None,
    progress: Progress | bool = True,
    **options: Any,
) -> Parcellation:
    """Cluster the voxels or vertices of one or more runs of one person.

    Parameters
    ----------
    bold : path or image, or a list of them
        Runs on one grid or mesh: volumes, CIFTI, GIFTI hemispheres or nilearn's `SurfaceImage`.
        They are cleaned one by one and joined.
    method : {"modularity", "dmon", "consensus"}
        "modularity", unless `settings` names another.
    mask : path or nibabel image, optional
        Binary, labels or probabilities, on any grid. Without one, fMRIPrep's, or a raw run's grey
        matter, or an automatic one.
    mask_labels : int or str, or a list of them, optional
        The numbers or names of the labels of `mask` that make the region to cluster.
    target : path, image or "brain", optional
        Cluster the mask by its connectivity with this mask, or with the rest of the brain.
    n_clusters : int or "auto"
        7, unless `settings` says otherwise. Only modularity has "auto".
    confounds : path, data frame or array, or a list with one for each run, optional
        Without them, fMRIPrep's table if the run has one.
    anatomy : path or image, optional
        The person's T1, to which a raw run is registered. It does not change the labels.
    surface : two paths, optional
        The left and the right mesh of surface runs. Without them, those beside the run, or its
        template's.
    settings : path, optional
        The JSON saved with a map or from a widget. Other arguments override it.
    progress : bool or callable
        Show a bar, or call `progress(stage, fraction)`, which may raise `Cancelled`.
    **options
        Any other setting of the method, such as `contiguous`, `smoothing_fwhm` or `seed`.

    Returns
    -------
    Parcellation

    Raises
    ------
    InputError
        For input that cannot be used, with its cause.

    Warns
    -----
    UserWarning
        For each note of the summary, such as missing confounds or fewer clusters than asked for.

    Examples
    --------
    >>> result = cluster("bold.nii.gz", mask="grey.nii.gz", n_clusters=17)  # doctest: +SKIP
    >>> result.save("networks_dseg.nii.gz")  # doctest: +SKIP
    """
    if n_clusters is not None:
        options["n_clusters"] = n_clusters
    request = Request(
        bold=bold,
        mask=mask,
        mask_labels=mask_labels,
        target=target,
        confounds=confounds,
        anatomy=anatomy,
        surface=surface,
        settings=settings,
        options=options,
    )
    with reporting(progress) as report:
        result = replace(request, progress=report).clustering(method).run(report)
    warn_of(result.record.notes)
    return result


def individualize(
    bold: Runs,
    atlas: MapLike,
    *,
    names: SettingsPath = None,
    mask: MapLike | None = None,
    mask_labels: MaskLabels = None,
    target: ImageLike | None = None,
    confounds: ConfoundsLike = None,
    anatomy: ImageLike | None = None,
    surface: MeshPaths | None = None,
    settings: SettingsPath = None,
    same_space: bool = False,
    progress: Progress | bool = True,
    **options: Any,
) -> Parcellation:
    """Move an atlas's borders to fit one person's runs, keeping its numbers, names and colours.

    Parameters
    ----------
    bold : path or image, or a list of them
        The runs.
    atlas : path, image or Parcellation
        A group's map or any atlas, on any grid of the runs' space: labels, or a map for each label
        of its probabilities, from 0 to 1 or in per cent. A saved map brings its own.
    names : path, optional
        The atlas's lookup table, as for `load`.
    same_space : bool
        Vouch that the atlas and the runs are in one space, where their files do not say.
    mask, mask_labels, target, confounds, anatomy, surface, settings, progress, **options
        As for `cluster`.

    Returns
    -------
    Parcellation

    Raises
    ------
    InputError
        For input that cannot be used, such as an atlas that misses the brain.

    Examples
    --------
    >>> own = individualize("bold.nii.gz", "group_dseg.nii.gz")  # doctest: +SKIP
    """
    request = Request(
        bold=bold,
        mask=mask,
        mask_labels=mask_labels,
        target=target,
        confounds=confounds,
        anatomy=anatomy,
        surface=surface,
        settings=settings,
        options=options,
        same_space=same_space,
    )
    with reporting(progress) as report:
        result = replace(request, progress=report).fitting(load_atlas(atlas, names)).run(report)
    warn_of(result.record.notes)
    return result


def transform(labels: MapLike, to: str) -> Parcellation:
    """Move the map of a raw run onto the person's T1, or into MNI space.

    Parameters
    ----------
    labels : Parcellation or path
        A result, which holds its transforms. Neither the run nor the T1 is read.
    to : {"anatomy", "MNI152"}
        Onto the voxels of the T1 that it was made with, or of the template (1 mm).

    Returns
    -------
    Parcellation
        With the same numbers, names and colours. A map that is in MNI space already stays as it is.

    Raises
    ------
    InputError
        If the map has no such registration, with the reason.

    Examples
    --------
    >>> transform("networks_dseg.nii.gz", "anatomy").save("on_t1_dseg.nii.gz")  # doctest: +SKIP
    """
    found = load(labels)
    if to == TEMPLATE and isinstance(found.geometry, Grid) and found.geometry.space.family == "MNI":
        return found
    return resampled(found, alignment_to(found, to))
