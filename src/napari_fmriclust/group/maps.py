"""A group's map: clustered from its people's joined features, or taken from an atlas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import constants
from ..analysis.atlases import cited
from ..errors import InputError
from ..geometry.matching import Placed, confirmed, require_match
from ..methods.applying import apply_method
from ..methods.atlas import border_spread
from ..methods.base import Method
from ..methods.stages import on_large_islands
from ..parallel import one_blas_thread
from ..progress import Progress, silent
from ..results.parcellation import Parcellation
from ..results.record import Provenance, Record
from ..results.scores import ClusterSums
from ..settings import Settings
from .common import Gathering, gathered
from .joined import Joined
from .learning import learned
from .store import Store

_PROFILES = (
    "These gave each item's correlations with seeds across the mask, which were passed through a "
    "sigmoid centred on the threshold of each seed's strongest 1/{}, and reduced by PCA again. "
)
SMITH = (
    "Smith SM, Hyvärinen A, Varoquaux G, Miller KL, Beckmann CF (2014). Group-PCA for very large "
    "fMRI datasets. NeuroImage 101:738-749."
)


@one_blas_thread()
def group_map(
    store: Store,
    names: Sequence[str],
    method: Method,
    settings: Settings,
    *,
    atlas: Parcellation | None = None,
    same_space: bool = False,
    progress: Progress = silent,
) -> Parcellation:
    """The map of the people in a store, with its learned probabilities."""
    people = gathered(map(store.member, names), same_space)
    if atlas is None:
        start = _clustered(store, people, method, settings, progress)
    else:
        start = _taken_from(atlas, people, settings, same_space)
    record, made, count = start.record, start.record.provenance, len(people.names)
    record.target, record.notes = people.first.target, [*people.notes, *record.notes]
    made.maps, made.learned_from = people.names, list(people.fingerprints)
    made.region, made.share = people.first.region, 1 / (count + constants.GUESS_PEOPLE)
    # Borders that a few people gave are in doubt themselves.
    made.blur = 1 if atlas else (1 + constants.GUESS_PEOPLE / count) ** 0.5
    fwhm = made.blur * border_spread(start.geometry.select(start.values > 0))
    record.description += (
        f" The map, blurred by {fwhm:.3g} mm FWHM, was then the prior of a fit to each of the "
        f"{count} people. The group's probabilities were the mean of the people's and of the "
        f"blurred map, which had the weight of {constants.GUESS_PEOPLE} people."
    )
    start = replace(start, target_mask=people.target_mask, inputs=[*start.inputs, *people.paths])
    start = replace(start, title="the group's map")
    return learned(start, store, progress)


def _clustered(
    store: Store, people: Gathering, method: Method, settings: Settings, progress: Progress
) -> Parcellation:
    count = settings.n_clusters
    if people.own_counts:  # the tests of `auto` need frames
        count = int(np.median(people.own_counts))
    domain = whole = people.domain
    if settings.contiguous:
        domain = whole.restricted(on_large_islands(whole.neighbours, settings.min_island, count))
    wanted = settings.model_copy(update={"n_clusters": count})
    joined = Joined.of(store, people, domain, wanted, progress)
    series = joined.as_series(progress)
    found = apply_method(method, series, wanted, progress)
    found.figures["lasting"] = joined.lasting(found.labels, progress)
    opening = (
        f"The leading components of each of {len(people.names)} people's cleaned runs were "
        "scaled to one variance, joined and reduced by incremental PCA (Smith et al., 2014). "
        f"{'' if settings.contiguous else _PROFILES.format(count)}"
        f"The leading {found.figures['components']} components were smoothed within the mask "
        f"({found.figures['smoothing_fwhm']:g} mm FWHM), and clustered like those of a single run."
    )
    if people.own_counts:
        opening += f" The number of clusters, {count}, was the median of the people's own."
    splits = ClusterSums(series, found.labels).tree(settings.contiguous)
    description, references = f"{opening} {found.description}", [SMITH, *found.references]
    record = Record.of(
        replace(found, description=description, references=references),
        method.name,
        settings,
        left_out={"on small islands": whole.size - domain.size},
        splits=[(parent + 1, child + 1) for parent, child in splits],
    )
    return Parcellation(series.domain.scatter(found.labels + 1), people.geometry, record)


def _taken_from(
    atlas: Parcellation, people: Gathering, settings: Settings, same_space: bool
) -> Parcellation:
    """The atlas on the people's items, with its own numbers, names and colours."""
    require_match(atlas.as_placed, Placed(people.first.name, people.geometry), vouched=same_space)
    values = atlas.geometry.resample(atlas.values, people.geometry) * (people.coverage > 0)
    if not values.any():
        raise InputError(f"{atlas.title} labels none of the people's {people.geometry.noun}.")
    count = len(np.unique(values[values > 0]))
    name, works = cited(atlas)
    record = Record(
        method="learn",
        settings=Settings.taken_from({**dict(settings), "n_clusters": count}).model_dump(),
        provenance=Provenance(constants=constants.recorded()),
        description=f"The {count} clusters were those of the atlas {name}.",
        references=works,
    )
    geometry = people.geometry
    if not atlas.geometry.same_as(geometry):  # so an unknown space was vouched for
        geometry = confirmed(geometry, atlas.geometry)
    taken = Parcellation(values, geometry, record, inputs=atlas.as_input)
    return replace(taken, names=atlas.names, colors=atlas.colors, columns=atlas.columns)
