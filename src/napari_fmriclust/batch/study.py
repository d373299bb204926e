"""The stages of a batch: each participant, the group, and the group's atlas fitted to each."""

from __future__ import annotations

import json
import shutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .. import __version__
from ..errors import InputError
from ..io.bids import find_companions, read_json
from ..io.writing import STAGING_PREFIX, check_targets, write_together
from ..pipeline.clustering import choose
from ..results.storage import load
from .discovery import Subject, file_name
from .summary import write_summary
from .tasks import Outcome, Recipe, cluster_subject, combine_subjects, individualize_subject
from .workers import connect

Task = Callable[[Path], Outcome]


@dataclass(frozen=True)
class Study:
    subjects: list[Subject]
    folder: Path
    recipe: Recipe

    @classmethod
    def plan(
        cls,
        subjects: list[Subject],
        derivatives: Path,
        folder: Path,
        *,
        method: str | None,
        mask: Path | None,
        settings: Path | None,
        options: dict[str, Any],
        reliability: bool,
        overwrite: bool,
    ) -> Study:
        chosen, checked, stored = choose(method, settings, options)
        values = checked.model_dump()
        description = folder / "dataset_description.json"
        theirs = description.exists() and read_json(description).get("Name") != _DESCRIPTION["Name"]
        if theirs or folder.resolve() == derivatives.resolve():
            raise InputError(
                f"{folder} holds another data set; choose a folder for the maps alone."
            )
        check_targets([folder / "summary.tsv"], [], overwrite=description.exists())
        tables = any(find_companions(run).confounds for each in subjects for run in each.runs)
        recipe = Recipe(
            chosen.name, values, mask and mask.absolute(), stored, reliability, overwrite, tables
        )
        return cls(subjects, folder.absolute(), recipe)

    @property
    def summary_path(self) -> Path:
        return self.folder / "summary.tsv"

    def run(
        self,
        scheduler: str | None,
        most_workers: int | None,
        *,
        group: bool,
        individual: bool,
        atlas: Path | None,
        announce: Callable[[Outcome], None],
    ) -> list[Outcome]:
        if atlas:
            load(atlas)
        recipe, outcomes = self.recipe, {}
        copies = (
            2 if recipe.reliability or recipe.settings["contiguous"] or individual or atlas else 1
        )

        with connect(scheduler, self.subjects, most_workers, copies) as client:
            self._start()

            def stage(tasks: dict[Path, Task]) -> None:
                from distributed import as_completed

                futures = {
                    client.submit(_attempt, task, path, pure=False): path
                    for path, task in tasks.items()
                }
                for future in as_completed(futures):
                    try:
                        outcome = future.result()
                    except Exception as error:  # such as a task that kills each worker it meets
                        outcome = Outcome.of_error(futures[future], error)
                    outcomes[outcome.output] = outcome
                    announce(outcome)
                write_summary(self.summary_path, outcomes.values())

            stage(
                {
                    self._map(each): partial(cluster_subject, recipe, each.runs)
                    for each in self.subjects
                }
            )
            atlases = {self._map(each): atlas and atlas.absolute() for each in self.subjects}
            if group or (individual and not atlas):
                groups = self._groups(
                    [each for each in self.subjects if not outcomes[self._map(each)].failed]
                )
                chosen = {self._map(each).name for each in self.subjects}
                stage(
                    {
                        path: partial(combine_subjects, recipe, maps, chosen)
                        for path, maps in groups.items()
                    }
                )
                if individual and not atlas:
                    atlases = {
                        at: path
                        for path, maps in groups.items()
                        if not outcomes[path].failed
                        for at in maps
                    }
            stage(
                {
                    each.output(self.folder, f"{recipe.method}Individual"): partial(
                        individualize_subject, recipe, each.runs, found
                    )
                    for each in self.subjects
                    if (found := atlases.get(self._map(each)))
                }
            )
        self._sweep_up()
        return list(outcomes.values())

    def _map(self, subject: Subject) -> Path:
        return subject.output(self.folder, self.recipe.method)

    def _groups(self, subjects: list[Subject]) -> dict[Path, list[Path]]:
        groups = defaultdict(list)
        for subject in subjects:
            shared = {key: value for key, value in subject.entities.items() if key != "sub"}
            groups[self.folder / "group" / file_name(shared, self.recipe.method)].append(
                self._map(subject)
            )
        return groups

    def _start(self) -> None:
        self._sweep_up()
        text = json.dumps(_DESCRIPTION, indent=2) + "\n"
        write_together(
            {
                self.folder / ".bidsignore": lambda path: path.write_text(_NOT_BIDS),
                self.folder / "dataset_description.json": lambda path: path.write_text(text),
            }
        )

    def _sweep_up(self) -> None:
        """Remove what a killed process was writing."""
        for staging in list(self.folder.rglob(f"{STAGING_PREFIX}*")):
            shutil.rmtree(staging, ignore_errors=True)


_NOT_BIDS = "summary.tsv\ngroup/\n*_dseg_*\n"
_DESCRIPTION = {
    "Name": "napari-fmriclust maps",
    "BIDSVersion": "1.10.0",
    "DatasetType": "derivative",
    "GeneratedBy": [{"Name": "napari-fmriclust", "Version": __version__}],
}


def _attempt(task: Task, output: Path) -> Outcome:
    try:
        return task(output)
    except Exception as error:  # one participant's fault must stop no other
        return Outcome.of_error(output, error)
