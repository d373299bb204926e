"""The `batch` subcommand."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

from ..analysis.atlases import is_atlas_name
from ..batch.dataset import SUMMARY, check_folder, link_runs
from ..batch.outcome import Outcome
from ..batch.study import Study
from ..batch.tasks import Recipe
from ..batch.workers import (
    Workers,
    existing_cluster,
    local_cluster,
    memory_of_a_worker,
    require_dask,
)
from ..pipeline.discovery import Subject, find_subjects
from ..pipeline.request import Request
from ..study.roster import people_in
from .options import given_settings
from .study import collect

if TYPE_CHECKING:
    from distributed import Client


def batch(arguments: Namespace) -> int:
    subjects = find_subjects(
        arguments.derivatives,
        {"sub": arguments.participant, "task": arguments.task, "space": arguments.space},
        desc=arguments.desc,
        join_tasks=arguments.join_tasks,
        excluded=arguments.exclude,
    )
    atlas = arguments.atlas
    study = Study(
        subjects=subjects,
        folder=arguments.output.absolute(),
        recipe=_recipe(arguments, subjects),
        group=arguments.group,
        individual=arguments.individual,
        atlas=atlas.absolute() if atlas and not is_atlas_name(atlas) else atlas,
        only={each.entities["sub"] for each in subjects} if arguments.participant else (),
    )
    check_folder(study.folder, arguments.derivatives)
    require_dask()
    with _cluster(arguments, study) as client:
        outcomes = study.run(Workers(client, _say), _announce)
    done = sum(not outcome.failed for outcome in outcomes)
    print(f"{done} of {len(outcomes)} maps are done; see {study.folder / SUMMARY}")
    link_runs(study.folder, arguments.derivatives)
    # Each job of an array would otherwise collect everyone.
    if study.only and people_in(study.folder) - {f"sub-{label}" for label in study.only}:
        print(f"To collect everyone's results, run: fmriclust study {arguments.output}")
    elif done:
        collect(study.folder, arguments.exclude)
    return int(done < len(outcomes))


def _cluster(arguments: Namespace, study: Study) -> AbstractContextManager[Client]:
    if arguments.scheduler:
        return existing_cluster(arguments.scheduler)
    count = len(study.subjects)
    bytes_each = memory_of_a_worker(study.subjects, arguments.surface, study.copies_of_series)
    return local_cluster(min(arguments.workers or count, count), bytes_each)


def _recipe(arguments: Namespace, subjects: list[Subject]) -> Recipe:
    request = Request(
        bold=[],
        mask=arguments.mask and arguments.mask.absolute(),
        mask_labels=arguments.mask_labels,
        target=arguments.target,
        surface=arguments.surface,
        settings=arguments.settings,
        options=given_settings(arguments),
        same_space=arguments.same_space,
    )
    recipe = Recipe.of(request, arguments.method, subjects, arguments.atlas)
    return replace(recipe, reliability=arguments.reliability, overwrite=arguments.overwrite)


def _say(message: str) -> None:
    print(f"fmriclust: {message}", file=sys.stderr, flush=True)


def _announce(outcome: Outcome) -> None:
    print(outcome, file=sys.stderr if outcome.failed else sys.stdout, flush=True)
