"""A group's map, and each person's under it, for Python."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import InputError, warn_of
from ..group.store import temporary_store
from ..io.files import user_path
from ..io.meshes import MeshPaths
from ..io.reading import ImageLike
from ..io.tables import ConfoundsLike
from ..progress import Progress, as_step, reporting
from ..results.parcellation import Parcellation
from ..results.probability_atlas import load_atlas
from ..results.storage import MapLike
from ..settings import Settings
from ..signals.cache import SeriesCache
from .discovery import anatomy_for, find_subjects, have_confounds, person_of
from .request import MaskLabels, Request, Runs, SettingsPath, listed

People = str | os.PathLike[str] | Sequence[Runs] | Mapping[str, Runs]
_Work = Callable[[str, Request, SeriesCache], None]


@dataclass(frozen=True)
class Group:
    """What `cluster_group` gives.

    Attributes
    ----------
    map : Parcellation
        The group's. Its `probabilities` were learned from the people, so it serves as the atlas
        of `individualize`.
    people : dict
        Each person's map by their name, with the numbers of the group's.
    """

    map: Parcellation
    people: dict[str, Parcellation]


def cluster_group(
    people: People,
    method: str | None = None,
    *,
    atlas: MapLike | None = None,
    individual: bool = True,
    filters: Mapping[str, str | int | Sequence[str | int]] | None = None,
    mask: MapLike | None = None,
    mask_labels: MaskLabels = None,
    target: ImageLike | None = None,
    confounds: Sequence[ConfoundsLike] | None = None,
    surface: MeshPaths | None = None,
    settings: SettingsPath = None,
    same_space: bool = False,
    progress: Progress | bool = True,
    **options: Any,
) -> Group:
    """Cluster several people's runs together, and fit the group's map to each person.

    Parameters
    ----------
    people : path, list or dict
        A BIDS folder, raw or preprocessed; or a list with each person's run or list of runs; or
        a dict of those by name.
    method : {"modularity", "dmon", "consensus"}
        For the group's map, as for `cluster`.
    atlas : path, image or Parcellation, optional
        Start from this map instead, and keep its numbers, names and colours.
    individual : bool
        Make each person's map too.
    filters : dict, optional
        Which runs of a folder count, by BIDS entity, such as `{"task": "rest", "run": 1}`.
    confounds : list, optional
        For each person, what `cluster` takes.
    same_space : bool
        Vouch that the runs and the atlas are in one space, where their files do not say.
    mask, mask_labels, target, surface, settings, progress, **options
        As for `cluster`, and the same for everyone. `n_clusters` is one of the options.

    Returns
    -------
    Group

    Raises
    ------
    InputError
        For input that cannot be used, with the person and the cause.

    Examples
    --------
    >>> group = cluster_group("derivatives/fmriprep", n_clusters=17)  # doctest: +SKIP
    >>> group.people["sub-01"].save("sub-01_dseg.nii.gz")  # doctest: +SKIP
    """
    from ..group.maps import group_map

    shared = Request(
        mask=mask,
        mask_labels=mask_labels,
        target=target,
        surface=surface,
        settings=settings,
        options=options,
        same_space=same_space,
    )
    requests = _requests(people, filters, confounds, shared)
    chosen, checked = shared.choose(method)
    start, fitted = atlas if atlas is None else load_atlas(atlas), dict[str, Parcellation]()
    own = {key: at for key, at in options.items() if key in Settings.model_fields}
    with (
        reporting(progress) as report,
        temporary_store(Path(tempfile.gettempdir()), individual) as store,
    ):

        def join(name: str, request: Request, cache: SeriesCache) -> None:
            request.clustering(method).join(store, name, request.progress, cache)

        def fit(name: str, request: Request, cache: SeriesCache) -> None:
            store.restore(name, cache)
            fitted[name] = replace(request, options=own).fitting(found).run(request.progress, cache)

        _for_each(requests, join, report, "Reading the people")
        found = group_map(
            store, [*requests], chosen, checked, atlas=start, same_space=same_space, progress=report
        )
        members = {name: requests[name] for name in found.record.provenance.maps if individual}
        _for_each(members, fit, report, "Fitting each person")
    warn_of([note for each in (found, *fitted.values()) for note in each.record.notes])
    return Group(found, fitted)


def _requests(
    people: People,
    filters: Mapping[str, Any] | None,
    confounds: Sequence[ConfoundsLike] | None,
    shared: Request,
) -> dict[str, Request]:
    if isinstance(people, str | os.PathLike):
        requests = _of_folder(user_path(people), filters or {}, shared)
    elif filters:
        raise InputError("filters choose among the runs of a folder, and these are given singly.")
    elif isinstance(people, Mapping | Sequence):
        named = people if isinstance(people, Mapping) else _named(people)
        requests = {str(name): replace(shared, bold=runs) for name, runs in named.items()}
    else:
        requests = {}
    if len(requests) < 2:
        raise InputError("Give at least two people, or their BIDS folder; for one, use cluster().")
    if confounds is None:
        return requests
    if not isinstance(confounds, list | tuple) or len(confounds) != len(requests):
        raise InputError(f"Give a list with the confounds of each of the {len(requests)} people.")
    return {
        name: replace(request, confounds=own)
        for (name, request), own in zip(requests.items(), confounds, strict=True)
    }


def _named(people: Sequence[Runs]) -> dict[str, Runs]:
    """By the `sub-` in their files' names, or else by their places."""
    named: dict[str, Runs] = {}
    for place, runs in enumerate(people, 1):
        first = next(iter(listed(runs)), None)
        stated = isinstance(first, str | os.PathLike) and person_of(Path(first))
        if (name := stated or f"person {place}") in named:
            raise InputError(f"{name} is there twice; give a person's runs as one inner list.")
        named[name] = runs
    return named


def _of_folder(folder: Path, filters: Mapping[str, Any], shared: Request) -> dict[str, Request]:
    wanted = {key: list(map(str, listed(labels))) for key, labels in filters.items()}
    desc = wanted.pop("desc", ["preproc"])[0]
    subjects = find_subjects(folder, wanted, desc=desc)
    kinds = sorted({each.kind for each in subjects})
    if kinds[1:]:
        raise InputError(
            f"{folder} holds runs that make different maps, such as {kinds[0]} and {kinds[1]}; "
            "choose with filters."
        )
    shared = replace(shared, confounds_required=have_confounds(subjects))
    return {
        f"sub-{each.entities['sub']}": replace(
            shared, bold=each.runs, anatomy=anatomy_for(each.runs)
        )
        for each in subjects
    }


def _for_each(requests: Mapping[str, Request], work: _Work, progress: Progress, stage: str) -> None:
    for index, (name, request) in enumerate(requests.items()):
        step, cache = as_step(progress, stage, index, len(requests)), SeriesCache()
        try:
            work(name, replace(request, progress=step, cache=cache), cache)
        except InputError as error:
            raise type(error)(f"{name}: {error}") from error
