"""The stages of a batch: each participant, the group, and the group's atlas fitted to each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..io.writing import remove_abandoned
from .dataset import SUMMARY, describe_folder
from .discovery import Subject
from .outcome import Outcome
from .summary import write_summary
from .tasks import Recipe
from .workers import Task, Workers


@dataclass(kw_only=True)
class Study:
    subjects: list[Subject]
    folder: Path
    recipe: Recipe
    group: bool = False
    individual: bool = False
    atlas: Path | None = None  # to fit, in place of the group's
    only: Collection[str] = ()  # the participants that were asked for, if not all
    outcomes: dict[Path, Outcome] = field(default_factory=dict, init=False)

    @property
    def copies_of_series(self) -> int:
        """How many times a worker holds a participant's series."""
        contiguous = self.recipe.request.choose(self.recipe.method)[1].contiguous
        return 2 if self.recipe.reliability or contiguous or self.individual or self.atlas else 1

    def run(self, workers: Workers, announce: Callable[[Outcome], None]) -> list[Outcome]:
        describe_folder(self.folder)
        stage, recipe = partial(self._stage, workers, announce), self.recipe
        stage({self._map(each): partial(recipe.cluster, each.runs) for each in self.subjects})
        done = [each for each in self.subjects if not self.outcomes[self._map(each)].failed]
        if self.group or (self.individual and not self.atlas):
            groups = defaultdict(list)
            for each in done:
                groups[self._group_map(each)].append(each)
            chosen = {self._map(each).name for each in self.subjects}
            stage(
                {
                    path: partial(
                        recipe.combine, list(map(self._map, members)), chosen, members[0].runs
                    )
                    for path, members in groups.items()
                }
            )
        if self.atlas or self.individual:
            fitted = self.subjects if self.atlas else list(filter(self._has_group_map, done))
            stage(
                {
                    each.output(self.folder, f"{recipe.method}Individual"): partial(
                        recipe.individualize, each.runs, self.atlas or self._group_map(each)
                    )
                    for each in fitted
                }
            )
        return list(self.outcomes.values())

    def _stage(
        self, workers: Workers, announce: Callable[[Outcome], None], tasks: dict[Path, Task]
    ) -> None:
        try:
            for outcome in workers.attempt(tasks):
                self.outcomes[outcome.output] = outcome
                remove_abandoned(outcome.output.parent)
                announce(outcome)
        finally:
            write_summary(self.folder / SUMMARY, self.outcomes.values(), self.only)

    def _map(self, subject: Subject) -> Path:
        return subject.output(self.folder, self.recipe.method)

    def _group_map(self, subject: Subject) -> Path:
        return subject.group_output(self.folder, self.recipe.method)

    def _has_group_map(self, subject: Subject) -> bool:
        return not self.outcomes[self._group_map(subject)].failed
