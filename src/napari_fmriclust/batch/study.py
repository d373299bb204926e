"""The stages of a batch: each participant, the group, and the group's atlas fitted to each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..analysis.atlases import file_or_fetched
from ..group.store import Store, temporary_store
from ..io.writing import remove_abandoned
from ..pipeline.discovery import Subject
from ..results.probability_atlas import load_atlas
from ..study.roster import INDIVIDUAL, LEARNED, SUMMARY
from ..study.source import note_sources
from .dataset import check_folder, describe_folder
from .outcome import Outcome
from .summary import write_summary
from .tasks import UNREAD, Recipe
from .workers import Errand, InTurn, Workers

Groups = dict[Path, list[Subject]]  # by the path of their map
Crew = Workers | InTurn
_NATIVE = "Maps in native space cannot be combined; choose a template with --space."


@dataclass
class Study:
    subjects: list[Subject]
    sources: Sequence[Path]  # the folders that hold their runs
    folder: Path
    recipe: Recipe
    group: bool = False
    individual: bool = False
    atlas: Path | None = None  # to fit, in place of the group's
    only: Collection[str] = ()  # the participants that were asked for, if not all
    announce: Callable[[Outcome], None] = lambda _: None
    outcomes: dict[Path, Outcome] = field(default_factory=dict, init=False)

    @property
    def copies_of_series(self) -> int:
        """How many times a worker holds a participant's series."""
        contiguous = self.recipe.request.choose(self.recipe.method)[1].contiguous
        fitting = self.individual or self.atlas
        return 2 if self.recipe.reliability or contiguous or fitting else 1

    def __post_init__(self) -> None:
        """An atlas that has probabilities is fitted as it is, as is any by a job of an array."""
        atlas = self.atlas and load_atlas(file_or_fetched(self.atlas))
        is_plain = atlas and not (atlas.probability_maps or atlas.record.target)
        self._learns_from_atlas = is_plain and (self.individual or not self.only)
        check_folder(self.folder, self.sources)

    def run(self, workers: Crew) -> list[Outcome]:
        describe_folder(self.folder)
        fits_group_map = self.individual and not self.atlas
        clustered = self._groups("") if self.group or fits_group_map else {}
        learned = self._groups(LEARNED) if self._learns_from_atlas else {}
        learned = {at: some for at, some in learned.items() if _can_meet(some)}
        later = learned or (clustered if fits_group_map else {})
        with temporary_store(self.folder, bool(later)) as store:
            errands = [self._first_errand(at, store, clustered, learned) for at in self.subjects]
            self._note(workers.attempt(errands))
            self._note(self._group_maps(workers, store, clustered, None))
            self._note(self._group_maps(workers, store, learned, self.atlas))
            errands = [
                self._fitting(each, atlas, store)
                for atlas, members in later.items()
                for each in self._done(members)
                if not self.outcomes[atlas].failed
            ]
            self._note(workers.attempt(errands))
        note_sources(self.folder, self.sources)
        return list(self.outcomes.values())

    def _first_errand(
        self, subject: Subject, store: Store, clustered: Groups, learned: Groups
    ) -> Errand:
        waits = self._group_map(subject, LEARNED) in learned
        joins = store if waits or clustered else None
        fitting = self._fitting(subject, self.atlas) if self.atlas and not waits else {}
        return {self._map(subject): partial(self.recipe.cluster, subject.runs, joins), **fitting}

    def _fitting(self, subject: Subject, atlas: Path, store: Store | None = None) -> Errand:
        output = subject.output(self.folder, f"{self.recipe.method}{INDIVIDUAL}")
        stored = (store, self._map(subject).name) if store else None
        return {output: partial(self.recipe.individualize, subject.runs, atlas, stored)}

    def _group_maps(
        self, workers: Crew, store: Store, groups: Groups, atlas: Path | None
    ) -> Iterator[Outcome]:
        """People whose own maps were skipped are read only if their group's map is not finished."""
        chosen = {self._map(each).name for each in self.subjects}
        errands: dict[Path, Errand] = {}
        for path, members in groups.items():
            if members[0].is_in_own_space:
                yield Outcome(path, "failed", [_NATIVE])
            elif people := [self.outcomes[self._map(each)] for each in self._done(members)]:
                errands[path] = {path: partial(self.recipe.group, people, chosen, store, atlas)}
        for outcome in list(workers.attempt(list(errands.values()))):
            if outcome.message != UNREAD:
                yield outcome
                continue
            reading = [
                {self._map(each): partial(self.recipe.join, each.runs, store)}
                for each in self._done(groups[outcome.output])
                if not store.has(self._map(each).name)
            ]
            if failed := [each for each in workers.attempt(reading) if each.failed]:
                yield replace(outcome, notes=[f"{failed[0].output.name}: {failed[0].message}"])
            else:
                yield from workers.attempt([errands[outcome.output]])

    def _note(self, outcomes: Iterable[Outcome]) -> None:
        try:
            for outcome in outcomes:
                self.outcomes[outcome.output] = outcome
                remove_abandoned(outcome.output.parent)
                self.announce(outcome)
        finally:
            write_summary(self.folder / SUMMARY, self.outcomes.values(), self.only)

    def _groups(self, kind: str) -> Groups:
        groups = defaultdict(list)
        for each in self.subjects:
            groups[self._group_map(each, kind)].append(each)
        return groups

    def _done(self, subjects: list[Subject]) -> list[Subject]:
        return [each for each in subjects if not self.outcomes[self._map(each)].failed]

    def _map(self, subject: Subject) -> Path:
        return subject.output(self.folder, self.recipe.method)

    def _group_map(self, subject: Subject, kind: str) -> Path:
        return subject.group_output(self.folder, self.recipe.method + kind)


def _can_meet(members: list[Subject]) -> bool:
    return len(members) > 1 and not members[0].is_in_own_space
