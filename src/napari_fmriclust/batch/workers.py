"""Dask workers: of an existing scheduler, or of a local cluster that fits in memory."""

from __future__ import annotations

import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from heapq import nlargest
from multiprocessing import resource_tracker
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from ..errors import Cancelled, InputError
from ..heap import ONE_KEPT_HEAP
from ..io.meshes import MeshPaths
from ..io.reading import open_runs
from ..memory import free_memory
from ..parallel import one_blas_thread
from ..pipeline.discovery import Subject, person_of
from ..progress import Progress
from ..signals.cache import SeriesCache
from ..signals.series import memory_needed
from .outcome import Outcome

if TYPE_CHECKING:
    from distributed import Client, Future

Task = Callable[[Path, SeriesCache], Outcome]
# Maps that one worker makes in turn, by their paths, so that their runs are read once.
Errand = Mapping[Path, Task]

_BRAIN_SHARE = 0.35
_IDLE_WORKER_BYTES = 600e6
_PATIENCE_SECONDS = 3
_SUBJECTS_SIZED = 3
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_LOCAL_CONFIG = {
    # Dask would give up for good a worker that is down 15 s after a death, and we would wait.
    "distributed.deploy.lost-worker-timeout": "24h",
    **{
        f"distributed.nanny.pre-spawn-environ.{name}": value
        for name, (_, value) in ONE_KEPT_HEAP.items()
    },
    "distributed.worker.profile.enabled": False,
}
_KILLED = "Its worker died each time, most likely for lack of memory."


@dataclass(frozen=True)
class Workers:
    client: Client
    say: Callable[[str], None]
    cores: int | None = None  # of them all, where one may take the others' while those are idle

    def attempt(self, errands: Sequence[Errand]) -> Iterator[Outcome]:
        """The outcome of each task, as it ends."""
        suspects: list[tuple[Path, Task]] = []
        for errand, outcomes in self._run(errands):
            yield from outcomes
            if not outcomes:
                suspects += errand.items()
        # Dask blames a worker's death on the tasks that waited there too, so each is tried alone.
        for output, task in suspects:
            for _, outcomes in self._run([{output: task}]):
                yield from outcomes or [Outcome(output, "failed", [_KILLED])]

    def _run(self, errands: Sequence[Errand]) -> Iterator[tuple[Errand, list[Outcome]]]:
        """An errand that was given up as its workers died has no outcomes."""
        from distributed import KilledWorker

        ended: SimpleQueue[Future] = SimpleQueue()
        attempt = partial(_attempt, cores=self.cores if len(errands) == 1 else None)
        pending = {
            self.client.submit(attempt, [*each.items()], pure=False): each for each in errands
        }
        for future in pending:
            future.add_done_callback(ended.put)
        while pending:
            errand = pending.pop(future := self._next_of(ended))
            try:
                outcomes = future.result()
            except KilledWorker:
                outcomes = []
            except Exception as error:  # such as a worker that lacks this package
                outcomes = [Outcome.of_error(output, error) for output in errand]
            yield errand, outcomes

    def _next_of(self, ended: SimpleQueue[Future]) -> Future:
        deserted = False
        while True:
            with suppress(Empty):
                return ended.get(timeout=_PATIENCE_SECONDS)
            was_deserted, deserted = deserted, not self.client.nthreads()
            if deserted and not was_deserted:
                self.say("The scheduler has no workers; waiting for some (Ctrl-C stops).")


@dataclass
class InTurn:
    """This process as the only worker. Its tasks tell their progress to `report`."""

    progress: Progress
    _state: tuple[str, float] = "", 0

    def attempt(self, errands: Sequence[Errand]) -> Iterator[Outcome]:
        for index, errand in enumerate(errands):
            self._state = person_of(next(iter(errand))) or "Group", index / len(errands)
            self.report("Starting", 0)
            yield from _outcomes([*errand.items()])

    def report(self, stage: str, _fraction: float) -> None:
        self.progress(f"{self._state[0]}: {stage}", self._state[1])


def _attempt(tasks: list[tuple[Path, Task]], cores: int | None) -> list[Outcome]:
    # Each warning is also a note of the map, which the outcome gives.
    with warnings.catch_warnings(action="ignore"), one_blas_thread(cores):
        return list(_outcomes(tasks))


def _outcomes(tasks: list[tuple[Path, Task]]) -> Iterator[Outcome]:
    cache = SeriesCache()
    for output, task in tasks:
        try:
            yield task(output, cache)
        except Cancelled:
            raise
        except Exception as error:  # one participant's fault must stop no other
            yield Outcome.of_error(output, error)


def memory_of_a_worker(
    subjects: Sequence[Subject], surface: MeshPaths | None, copies: int
) -> float:
    """The bytes that it needs to hold so many `copies` of the largest participant's series."""
    largest = 0.0
    # Opening a GIFTI run reads it whole, so only those with the largest files are opened.
    for subject in nlargest(_SUBJECTS_SIZED, subjects, key=_bytes_on_disk):
        with suppress(InputError):  # reported when its turn comes
            runs = open_runs(subject.runs, surface)
            share = _BRAIN_SHARE if subject.ending == ".nii.gz" else 1
            frames = sum(run.n_frames for run in runs)
            largest = max(largest, memory_needed(share * runs[0].geometry.size, frames))
    return copies * largest + _IDLE_WORKER_BYTES


def _bytes_on_disk(subject: Subject) -> int:
    return sum(run.stat().st_size for run in subject.runs if run.exists())


@contextmanager
def local_cluster(most: int, bytes_each: float) -> Iterator[Client]:
    """Its workers share out the cores that this process was given."""
    import dask
    from distributed import Client, LocalCluster
    from joblib import cpu_count  # knows of affinity and of cgroup quotas

    cores = cpu_count()
    count = max(1, min(most, cores, int(0.8 * free_memory() // bytes_each)))
    with one_blas_thread() as allowed:
        threads = min(allowed, cores // count)
    with dask.config.set(_LOCAL_CONFIG), _threads_of_children(threads), ExitStack() as stack:
        with _children_deaf_to_interrupts():
            cluster = LocalCluster(
                n_workers=count,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False, "allowed_failures": 1},
                # Dask would pause a worker for memory that it cannot spill. Jobs check their own.
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster))


@contextmanager
def _threads_of_children(count: int) -> Iterator[None]:
    """Dask would give each worker one thread, or else all that this process may use."""
    before = {name: os.environ[name] for name in _THREAD_LIMITS if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(count)))
    try:
        yield
    finally:
        for name in _THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _children_deaf_to_interrupts() -> Iterator[None]:
    """Ctrl-C reaches each worker too, which would print a traceback and be restarted.

    Threads and processes inherit what is blocked as they start. This process ends them in the end.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
