"""Run tasks side by side in threads, each on one BLAS thread.

BLAS's own threads spin while they wait, which is ruinous on a busy machine, and its sums can
depend on how many there are. Whole tasks share the cores instead.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from .errors import Cancelled
from .progress import Progress, as_step, silent

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BETWEEN_REPORTS = 0.03
_AT_A_TIME = 2
# The cores of the running job or task; None outside any.
_cores: ContextVar[int | None] = ContextVar("cores", default=None)


class _BlasLimit:
    """The limit is the whole process's, so its first user sets it and the last one lifts it."""

    _lock, _users = threading.Lock(), 0

    def __enter__(self) -> list[int]:
        """Gives the threads that the host allowed each BLAS library."""
        import numpy  # noqa: F401  (loads the BLAS that is to be limited)

        with self._lock:
            if not self._users:
                blas = ThreadpoolController().select(user_api="blas")
                self._allowed = [library["num_threads"] for library in blas.info()]
                self._limit = blas.limit(limits=1)
            self._users += 1
            return self._allowed

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_BLAS_LIMIT = _BlasLimit()


@cache
def _cores_of_process() -> int:
    from joblib import cpu_count  # knows of affinity and of cgroup quotas

    return int(cpu_count())


def has_one_core() -> bool:
    """Whether the running job or task has, as on a batch's worker."""
    return _cores.get() == 1


@contextmanager
def one_blas_thread(granted: int | None = None) -> Iterator[int]:
    """Keep BLAS to one thread, and give the cores that the caller may fill with tasks.

    Those are the process's cores, or fewer if the host limits BLAS, as OMP_NUM_THREADS does, unless
    they are `granted`. It nests at no cost, and also serves as a decorator.
    """
    if cores := _cores.get():
        yield cores
        return
    with _BLAS_LIMIT as allowed:
        cores = granted or min([_cores_of_process(), *allowed])
        token = _cores.set(cores)
        try:
            yield cores
        finally:
            _cores.reset(token)


def in_parallel(
    task: Callable[[Item, Progress], Result],
    items: Iterable[Item],
    progress: Progress = silent,
    stage: str = "",
    *,
    most_threads: int = 8,
) -> list[Result]:
    """`task(item, progress)` for each item, in order.

    Only the calling thread calls `progress`. Once that or a task raises, the other tasks stop at
    their own next report, and none outlives this call. Tasks may nest: they share out the cores.
    """
    items = list(items)
    with one_blas_thread() as cores:
        threads = min(cores, len(items), most_threads)
        if threads > 1:
            return _in_threads(task, items, progress, stage, threads, cores // threads)
        results = []
        for index, item in enumerate(items):
            progress(stage, index / len(items))
            results.append(task(item, as_step(progress, stage, index, len(items))))
        return results


def few_at_a_time(
    task: Callable[[Item], Result], items: Sequence[Item], progress: Progress, stage: str
) -> Iterator[Result]:
    """As `in_parallel`, for results that are too large to hold all at once."""
    for start in range(0, len(items), _AT_A_TIME):
        progress(stage, start / len(items))
        yield from in_parallel(lambda item, _: task(item), items[start : start + _AT_A_TIME])


def _in_threads(
    task: Callable[[Item, Progress], Result],
    items: list[Item],
    progress: Progress,
    stage: str,
    threads: int,
    cores_each: int,
) -> list[Result]:
    stop = threading.Event()

    def check(_stage: str, _fraction: float) -> None:
        if stop.is_set():
            raise Cancelled

    def run(item: Item) -> Result:
        _cores.set(cores_each)
        return task(item, check)

    pool = ThreadPoolExecutor(threads, "fmriclust-task")
    try:
        futures = [pool.submit(copy_context().run, run, item) for item in items]
        pending = set(futures)
        while pending:
            progress(stage, 1 - len(pending) / len(items))
            done, pending = wait(pending, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
            for future in done:
                future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
