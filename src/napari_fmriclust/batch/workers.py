"""Dask workers: of an existing scheduler, or of a local cluster that fits in memory."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..io.reading import open_runs
from ..memory import free_memory
from ..signals.series import memory_needed
from .discovery import Subject
from .outcome import Outcome

if TYPE_CHECKING:
    from distributed import Client

Task = Callable[[Path], Outcome]

_BRAIN_SHARE = 0.35
_IDLE_WORKER_BYTES = 600e6
_PATIENCE_SECONDS = 3
_KILLED = "Its worker died each time, most likely for lack of memory."


@dataclass(frozen=True)
class Workers:
    client: Client
    say: Callable[[str], None]

    def attempt(self, tasks: Mapping[Path, Task]) -> Iterator[Outcome]:
        """The outcome of each task, as it ends."""
        suspects = []
        for output, outcome in self._run(tasks):
            if outcome:
                yield outcome
            else:
                suspects.append(output)
        # Dask blames a worker's death on the tasks that waited there too, so each is tried alone.
        for suspect in suspects:
            for output, outcome in self._run({suspect: tasks[suspect]}):
                yield outcome or Outcome(output, "failed", _KILLED)

    def _run(self, tasks: Mapping[Path, Task]) -> Iterator[tuple[Path, Outcome | None]]:
        """None stands for a task that was given up as its workers died."""
        from distributed import KilledWorker, wait

        pending = {
            self.client.submit(_attempt, task, output, pure=False): output
            for output, task in tasks.items()
        }
        deserted = False
        while pending:
            with suppress(TimeoutError):
                wait(list(pending), _PATIENCE_SECONDS, return_when="FIRST_COMPLETED")
            ended = [future for future in pending if future.done()]
            was_deserted, deserted = deserted, not ended and not self.client.nthreads()
            if deserted and not was_deserted:
                self.say("The scheduler has no workers; waiting for some (Ctrl-C stops).")
            for future in ended:
                output = pending.pop(future)
                try:
                    yield output, future.result()
                except KilledWorker:
                    yield output, None
                except Exception as error:  # such as a worker that lacks this package
                    yield output, Outcome.of_error(output, error)


def _attempt(task: Task, output: Path) -> Outcome:
    try:
        # Each warning is also a note of the map, which the outcome gives.
        with warnings.catch_warnings(action="ignore"):
            return task(output)
    except Exception as error:  # one participant's fault must stop no other
        return Outcome.of_error(output, error)


def workers_that_fit(subjects: Sequence[Subject], memory: float, cores: int, copies: int) -> int:
    largest = 0.0
    for subject in subjects:
        with suppress(InputError):  # reported when its turn comes
            runs = open_runs(subject.runs)
            share = _BRAIN_SHARE if subject.ending == ".nii.gz" else 1
            frames = sum(run.n_frames for run in runs)
            largest = max(largest, copies * memory_needed(share * runs[0].geometry.size, frames))
    return int(max(1, min(cores, len(subjects), memory // (largest + _IDLE_WORKER_BYTES))))


def require_dask() -> None:
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise InputError(
            'A batch needs Dask\'s scheduler: pip install "dask[distributed]".'
        ) from None


def existing_cluster(address: str) -> Client:
    from distributed import Client

    try:
        return Client(address, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error


@contextmanager
def local_cluster(subjects: Sequence[Subject], most: int | None, copies: int) -> Iterator[Client]:
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=workers_that_fit(subjects, 0.8 * free_memory(), most or CPU_COUNT, copies),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "allowed_failures": 1},
        # Dask would pause a worker for memory that it cannot spill. Each job checks its own.
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster) as client:
        yield client
