"""Import the methods' libraries while a run is read, which leaves a second core idle."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib import import_module

from ..progress import Progress
from ..signals.frames.streaming import READING

_METHODS = ("scipy.fft", "scipy.ndimage", "..methods.applying", "..algorithms.networks")
_NETWORK = "..algorithms.dmon_implicit"
_one_at_a_time = threading.Lock()


@contextmanager
def loading_while_reading(progress: Progress, *, torch: bool) -> Iterator[Progress]:
    """Gives `progress`, which now also starts the imports when the reading starts.

    The next stage waits for them, since two threads that import scipy at once can break it.
    """
    names, loading = [*_METHODS, _NETWORK] if torch else [*_METHODS], list[Future]()
    with ThreadPoolExecutor(1, "fmriclust-imports") as thread:

        def watch(stage: str, fraction: float) -> None:
            if not stage.startswith(READING):
                wait(loading)
            elif not loading:
                loading.append(thread.submit(_load, names))
            progress(stage, fraction)

        yield watch


def _load(names: list[str]) -> None:
    """A failure comes again where the library is needed, and is reported there."""
    with _one_at_a_time:
        for name in names:
            import_module(name, __package__)
        from ..algorithms.lattice import warm_up

        warm_up()
