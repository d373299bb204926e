"""A Dask client: of an existing scheduler, or of a local cluster that fits in memory."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import InputError
from ..io.reading import open_volume
from ..signals.series import memory_needed
from .discovery import Subject

_BRAIN_SHARE = 0.35
_IDLE_WORKER_BYTES = 600e6


def workers_that_fit(subjects: Sequence[Subject], memory: float, cores: int, copies: int) -> int:
    largest = 0.0
    for subject in subjects:
        with suppress(InputError):  # reported when its turn comes
            runs = [open_volume(run) for run in subject.runs]
            n_voxels = _BRAIN_SHARE * runs[0].geometry.size
            need = copies * memory_needed(n_voxels, sum(run.n_frames for run in runs))
            largest = max(largest, need)
    return int(max(1, min(cores, len(subjects), memory // (largest + _IDLE_WORKER_BYTES))))


@contextmanager
def connect(
    scheduler: str | None, subjects: Sequence[Subject], most_workers: int | None, copies: int
) -> Iterator[Any]:
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError(
            'A batch needs Dask\'s scheduler: pip install "dask[distributed]".'
        ) from None
    import psutil
    from dask.system import CPU_COUNT
    from distributed.system import MEMORY_LIMIT

    if scheduler:
        try:
            client = Client(scheduler, timeout=15)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}.") from error
        with client:
            yield client
        return
    memory = 0.8 * min(MEMORY_LIMIT, psutil.virtual_memory().available)
    count = workers_that_fit(subjects, memory, most_workers or CPU_COUNT, copies)
    cluster = LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        # Dask would pause a worker for memory that it cannot spill. Each job checks its own.
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    )
    with cluster, Client(cluster) as client:
        yield client
