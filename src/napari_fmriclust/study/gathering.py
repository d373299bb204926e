"""One pass over the maps of a roster."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..analysis.own_fit import NO_GAIN, beats_atlas
from ..errors import InputError
from ..figures.thumbnails import Thumbnails
from ..geometry.base import Geometry
from ..geometry.matching import meeting_place
from ..io.label_tables import LabelTable
from ..progress import Progress
from ..results.labelmap import default_entry
from ..results.parcellation import Parcellation
from ..results.prose import methods_paragraph
from ..results.record import Record
from ..results.storage import load_labels
from .common import Tally, in_common_space, matches, most_typical
from .person import Person, quality_of, sizes_of
from .roster import Listed, Roster
from .signals import saved_connectivity

_CANDIDATES = 12  # among whom the most typical map is sought
_MOST_CONNECTIONS = 10_000_000
_LIKE_THE_ATLAS = (
    "Some individual maps fit held-out frames no better than their atlas, so their sizes say "
    "little of those people; the quality table names them."
)
_UNMATCHED_COLOR = "#777777"


@dataclass(kw_only=True)
class Analysis:
    """The people of one roster, under common labels."""

    roster: Roster
    group: Parcellation | None = None  # the batch's, if the labels are its own
    geometry: Geometry | None = None  # the common one
    reference: np.ndarray | None = None  # labels on it, with which people's are compared
    table: LabelTable = field(default_factory=dict)
    people: list[Person] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    trends: list[str] | None = None  # the results that follow head motion, once they were tested

    @property
    def individual(self) -> bool:
        return self.roster.atlas is not None

    @property
    def described(self) -> list[Person]:
        return [person for person in self.people if person.path]

    @property
    def numbers(self) -> list[int]:
        return sorted(self.table)

    @cached_property
    def tally(self) -> Tally:
        return Tally(self.geometry.size if self.geometry else 0)

    @cached_property
    def overview(self) -> Parcellation | None:
        """The group's map, or else each item's most frequent label."""
        if self.group or self.geometry is None:
            return self.group
        return Parcellation(
            self.tally.majority(),
            self.geometry,
            Record(description=f"The most frequent label in {self.tally.people} maps."),
            names={label: name for label, (name, _) in self.table.items()},
            colors={label: color for label, (_, color) in self.table.items()},
        )


def gather(roster: Roster, progress: Progress) -> Analysis:
    analysis, thumbnails = _with_reference(roster), None
    for done, listed in enumerate(roster.maps):
        progress("Collecting the study", done / len(roster.maps))
        analysis.people.append(person := Person(participant=listed.participant))
        own = roster.own.get(listed.participant) if analysis.individual else None
        own_record = own.record() if own else None
        try:
            found = _open(listed)
        except InputError as error:
            person.notes.append(str(error))
            if (record := listed.record() or own_record) and record.runs:
                person.quality = quality_of(record, own_record)
            continue
        person.path, person.own_labels, person.sizes = listed.path, found.numbers, sizes_of(found)
        person.quality = quality_of(found.record, own_record)
        if "atlas_gain" in found.figures and not beats_atlas(found.figures):
            person.doubt = f"Its reliability is given as 0: {NO_GAIN}."
            analysis.notes.append(_LIKE_THE_ATLAS)
        person.methods = methods_paragraph(found)
        _connect(analysis, person, found, listed)
        placed = _label(analysis, person, found)
        colors = {
            label: analysis.table[common][1] if common else _UNMATCHED_COLOR
            for label, common in zip(person.own_labels, person.labels, strict=True)
        }
        with suppress(InputError):  # a surface whose meshes are gone
            if placed is None or analysis.geometry is None:
                own_colors = {label: found.color_of(label) for label in found.numbers}
                alone = Thumbnails(found.values, found.geometry)
                person.thumbnail = alone.png(found.values, own_colors)
            else:
                thumbnails = thumbnails or Thumbnails(placed, analysis.geometry)
                person.thumbnail = thumbnails.png(placed, colors)
    return analysis


def _open(listed: Listed) -> Parcellation:
    if listed.problem:
        raise InputError(listed.problem)
    found = load_labels(listed.path)
    if not found.record.runs or not found.values.any():
        raise InputError(f"{found.title} has lost its JSON or its labels.")
    return found


def _with_reference(roster: Roster) -> Analysis:
    sample, analysis = list[np.ndarray](), Analysis(roster=roster)
    wanted = 1 if analysis.individual else _CANDIDATES
    for listed in roster.maps:
        with suppress(InputError):
            if len(sample) < wanted and in_common_space(found := _open(listed)):
                place = analysis.geometry or meeting_place(found.geometry)
                analysis.geometry = place.in_space(replace(place.space, subject=None))
                sample.append(found.geometry.resample(found.values, analysis.geometry))
    if roster.group and sample:
        group = load_labels(roster.group.path)
        counts = [len(np.unique(labels[labels > 0])) for labels in sample]
        # A group map of an earlier batch may have another number of clusters.
        of_these = min(counts) <= len(group.numbers) <= max(counts)
        if group.checksum == roster.atlas if analysis.individual else of_these:
            analysis.group, analysis.geometry = group, group.geometry
            analysis.reference, analysis.table = group.values, dict(group.label_table)
    if analysis.reference is None and sample and not analysis.individual:
        analysis.reference = most_typical(sample)
        numbers = np.unique(analysis.reference[analysis.reference > 0]).tolist()
        analysis.table = {label: default_entry(label) for label in numbers}
    return analysis


def _connect(analysis: Analysis, person: Person, found: Parcellation, listed: Listed) -> None:
    matrix = saved_connectivity(found, listed.output)
    if matrix is None:
        person.notes.append("Its time series are missing or out of date; rerun the batch.")
    elif matrix.size * len(analysis.roster.maps) > 2 * _MOST_CONNECTIONS:
        person.connectivity = matrix.diagonal().astype(np.float32)
        analysis.notes.append(
            f"There would be over {_MOST_CONNECTIONS:,} connections, so only those within clusters "
            "are listed; the others follow from each person's time series."
        )
    else:
        person.connectivity = matrix.astype(np.float32)


def _label(analysis: Analysis, person: Person, found: Parcellation) -> np.ndarray | None:
    """Give the person's clusters the study's labels. Gives their own labels on the common items."""
    placed, pairs, numbers = None, {}, person.own_labels
    if analysis.geometry and in_common_space(found):
        with suppress(InputError):  # a mesh of another size
            placed = found.geometry.resample(found.values, analysis.geometry)
    if placed is not None and analysis.reference is not None:
        pairs = matches(placed, analysis.reference, same_labels=analysis.individual)
    person.dice = [pairs[label].dice if label in pairs else None for label in numbers]
    if pairs:
        person.quality["group_dice"] = float(np.mean([dice or 0 for dice in person.dice]))
    if analysis.individual or (placed is None and len(analysis.roster.maps) == 1):
        person.labels = [*numbers]
        if not analysis.table.keys() >= {*numbers}:
            analysis.table = {**found.label_table, **analysis.table}
    else:
        person.labels = [pairs[label].label if label in pairs else None for label in numbers]
        if placed is None:
            person.notes.append("It is in no common space, so its clusters were not matched.")
    if placed is not None:
        common = np.array([0, *(label or 0 for label in person.labels)], np.int32)
        analysis.tally.add(common[np.searchsorted([0, *numbers], placed)])
    return placed
