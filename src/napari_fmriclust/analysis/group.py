"""From many maps to one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..algorithms.consensus import checked_weights, search_consensus, votes_for
from ..algorithms.features import Features
from ..algorithms.labels import number_by_size
from ..algorithms.parcels import make_contiguous
from ..errors import InputError, warn_of
from ..geometry.base import Domain, Geometry
from ..geometry.grid import Grid
from ..geometry.matching import Placed, require_same_items, require_same_order
from ..memory import require_memory
from ..methods.consensus import CombineSettings, as_clustering
from ..methods.stages import on_large_islands
from ..progress import Progress, reporting
from ..results.moving import on_common_voxels
from ..results.parcellation import Parcellation
from ..results.probabilities import ProbabilityMaps
from ..results.record import Record
from ..results.storage import MapLike, load
from ..settings import Cleaning, MapKind


def combine(
    maps: Iterable[MapLike],
    weights: Any = None,
    *,
    progress: Progress | bool = True,
    **options: Any,
) -> Parcellation:
    """Combine label images on one grid by ANMI consensus. Their masks may differ.

    The maps of different people's raw runs are first moved to MNI space.

    Parameters
    ----------
    maps : list of Parcellation, path or image
        At least two. An item is labelled if half of the weight labels it.
    weights : list of float, optional
        One for each map. Equal by default.
    progress : bool or callable
    **options
        `contiguous` keeps each cluster in one piece, and `min_island` then leaves smaller islands
        of the mask out. `max_iter` limits the sweeps, `window` tries only the labels that near
        to an item's own, and `seed` fixes the random choices.

    Returns
    -------
    Parcellation
        With as many clusters as the input that agrees best with the rest, and an `agreement_img`.
        Its `probabilities` are the shares of the weight that back each label.
    """
    settings = CombineSettings.checked(**options)
    maps = list(maps) if isinstance(maps, Iterable) and not isinstance(maps, str) else []
    if len(maps) < 2:
        raise InputError("Give at least two label images to combine.")
    weights = checked_weights(weights, len(maps))
    with reporting(progress) as report:
        domain, labelings, sources = _stack(maps, weights, report)
        constrain, islands = None, 0
        if settings.contiguous:
            large = on_large_islands(domain.neighbours, settings.min_island, len(labelings))
            domain, labelings = domain.restricted(large), labelings[large]
            islands = int((~large).sum())
            constrain = _connecting(domain, labelings, weights, settings)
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
    clustering.figures.update(maps=sources.titles, weights=weights.tolist(), region=sources.region)
    left_out = {"on small islands": islands}
    record = Record.of(clustering, "combine", settings, left_out=left_out, target=sources.target)
    record.settings = sources.cleaning | record.settings
    warn_of(record.notes)
    labels = number_by_size(found.labels)
    votes = votes_for(np.ascontiguousarray(labelings), weights, labels)
    return Parcellation(
        domain.scatter(labels + 1),
        domain.geometry,
        record,
        agreement_values=domain.scatter(found.agreement),
        probability_maps=ProbabilityMaps.on(domain, votes, np.arange(labels.max() + 1) + 1),
        target_mask=sources.target_mask,
        inputs=sources.paths,
    )


@dataclass
class _Sources:
    """What a combined map remembers of its inputs."""

    titles: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    cleaning: dict[str, Any] = field(default_factory=dict)  # that all share, for inspecting it
    target: Literal["brain", "mask"] | None = None  # likewise
    target_mask: np.ndarray | None = None
    region: str | None = None

    def add(self, source: Parcellation) -> None:
        own = source.record.settings
        if not self.titles:
            self.cleaning = {name: own[name] for name in Cleaning.model_fields if name in own}
            self.target, self.target_mask = source.record.target, source.target_mask
            self.region = source.record.provenance.region
        elif self.target != source.record.target or not np.array_equal(
            np.asarray(self.target_mask), np.asarray(source.target_mask)
        ):
            self.target = self.target_mask = None
        self.cleaning = dict(pair for pair in self.cleaning.items() if pair in own.items())
        if self.region != source.record.provenance.region:
            self.region = None
        self.titles.append(source.title)
        self.paths += source.as_input


def _stack(
    maps: Sequence[MapLike], weights: np.ndarray, progress: Progress
) -> tuple[Domain, np.ndarray, _Sources]:
    """Voxels x maps, over the voxels that most of the weight labels. Holds one volume at a time."""
    reference: list[tuple[str, Geometry]] = []
    packed, sources, subjects, support = [], _Sources(), set(), np.zeros(1)
    first: Placed | None = None
    one, other = (load(source).geometry for source in maps[:2])
    # Raw runs of different people meet in the template.
    apart = isinstance(one, Grid) and one.registration and one.route_to(other) is not None
    for index, (source, weight) in enumerate(zip(maps, weights, strict=True)):
        progress("Reading the maps", index / len(maps))
        each = on_common_voxels(load(source), one.spacing) if apart else load(source)
        require_same_items([*reference, (each.title, each.geometry)])
        placed = each.as_placed
        require_same_order(first := first or placed, placed)
        if not reference or (each.geometry.space.named and not reference[-1][1].space.named):
            reference.append((each.title, each.geometry))
        labels = each.values
        inside = labels > 0
        if not inside.any():
            raise InputError(f"{each.title} has no labelled voxel.")
        if index == 0:
            require_memory(14.0 * inside.sum() * len(maps), "Combining these maps")
        support = support + weight * inside
        compact = np.unique(labels[inside], return_inverse=True)[1]
        packed.append((np.packbits(inside), compact.astype(np.min_scalar_type(compact.max()))))
        sources.add(each)
        subjects.add(each.geometry.space.subject)
    mask = support >= weights.sum() / 2 * (1 - 1e-12)
    if not mask.any():
        raise InputError("No voxel is labelled by at least half of the weight.")
    labelings = np.empty((len(maps), int(mask.sum())), np.int32)
    for index, (bits, compact) in enumerate(packed):
        progress("Lining up the maps", index / len(maps))
        flat = np.full(mask.size, -1, np.int32)
        flat[np.unpackbits(bits, count=mask.size).view(bool)] = compact
        labelings[index] = flat[mask]
    space = reference[-1][1].space
    space = replace(space, subject=None) if len(subjects) > 1 else space
    return reference[0][1].in_space(space).select(mask), labelings.T, sources


def _connecting(
    domain: Domain, labelings: np.ndarray, weights: np.ndarray, settings: MapKind
) -> Any:
    """The constraint for contiguous parcels, where there are no series to say which pieces merge.

    Voxels get a random vector for each of their labels, so those labelled alike lie close.
    """
    random, rows = np.random.default_rng(settings.seed), np.zeros((len(labelings), 32), np.float32)
    for labels, weight in zip(labelings.T, weights, strict=True):
        rows += weight**0.5 * random.standard_normal((labels.max() + 2, 32), np.float32)[labels]
    voxels = Features(rows, rows, domain.neighbours, domain.valence)

    def constrain(start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = int(start.max()) + 1
        on_large_islands(voxels.neighbours, settings.min_island, count)
        return make_contiguous(voxels, start, count), voxels.neighbours

    return constrain
