"""The `batch` and `study` subcommands."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..analysis.atlases import is_atlas_name
from ..batch.outcome import Outcome
from ..batch.study import Study
from ..batch.tasks import Recipe
from ..batch.workers import Workers, local_cluster, memory_of_a_worker
from ..errors import InputError
from ..parallel import one_blas_thread
from ..pipeline.discovery import find_subjects
from ..progress import reporting
from ..study.roster import SUMMARY, people_in, require_listed
from .commands import announce, request_of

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
    atlas, folder = arguments.atlas, arguments.output.absolute()
    recipe = Recipe.of(request_of(arguments), arguments.method, subjects, atlas)
    study = Study(
        subjects=subjects,
        sources=[arguments.derivatives],
        folder=folder,
        recipe=replace(recipe, reliability=arguments.reliability, overwrite=arguments.overwrite),
        group=arguments.group,
        individual=arguments.individual,
        atlas=atlas.absolute() if atlas and not is_atlas_name(atlas) else atlas,
        only={each.entities["sub"] for each in subjects} if arguments.participant else (),
        announce=_announce,
    )
    with _cluster(arguments, study) as client, one_blas_thread() as cores:
        outcomes = study.run(Workers(client, _say, None if arguments.scheduler else cores))
    done = sum(not outcome.failed for outcome in outcomes)
    print(f"{done} of {len(outcomes)} maps are done; see {folder / SUMMARY}")
    # Each job of an array would otherwise collect everyone.
    if study.only and people_in(folder) - {f"sub-{label}" for label in study.only}:
        print(f"To collect everyone's results, run: fmriclust study {arguments.output}")
    elif done:
        _collect(folder, arguments.exclude)
    return int(done < len(outcomes))


def study(arguments: Namespace) -> None:
    require_listed(arguments.output, arguments.exclude)
    _collect(arguments.output, arguments.exclude)


def _collect(folder: Path, excluded: list[str]) -> None:
    from ..study.collecting import collect_study  # matplotlib, which a batch loads last

    with reporting(True) as progress:
        report = collect_study(folder, excluded, progress)
    announce([report])


def _cluster(arguments: Namespace, study: Study) -> AbstractContextManager[Client]:
    try:
        from distributed import Client
    except ImportError:
        remedy = 'pip install "dask[distributed]"'
        raise InputError(f"A batch needs Dask's scheduler: {remedy}.") from None
    if not arguments.scheduler:
        count = len(study.subjects)
        bytes_each = memory_of_a_worker(study.subjects, arguments.surface, study.copies_of_series)
        return local_cluster(min(arguments.workers or count, count), bytes_each)
    try:
        return Client(arguments.scheduler, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {arguments.scheduler}.") from error


def _say(message: str) -> None:
    print(f"fmriclust: {message}", file=sys.stderr, flush=True)


def _announce(outcome: Outcome) -> None:
    print(outcome, file=sys.stderr if outcome.failed else sys.stdout, flush=True)
