"""The one way in which work runs beside the window.

It uses plain threads, as napari's generator workers swallow a `RuntimeError`.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from qtpy.compat import isalive
from qtpy.QtCore import QObject, QTimer

from ..errors import Cancelled
from ..progress import Progress

Result = TypeVar("Result")
_TICK_MS = 12


class BackgroundThread(Generic[Result]):
    """Work in a thread. It stops at its next report once it is cancelled or its owner is gone.

    It holds nothing of Qt's, so a widget may vanish at any time.
    """

    def __init__(self, work: Callable[[Progress], Result], owner: object) -> None:
        self.state, self.cancelled, self._owner = ("Starting", 0.0), False, weakref.ref(owner)
        self.future: Future[Result] = Future()
        threading.Thread(target=self._run, args=(work,), name="fmriclust").start()

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self.future.set_result(work(self._progress))
        except BaseException as error:
            self.future.set_exception(error)

    def _progress(self, stage: str, fraction: float) -> None:
        # Asked here, as Python code on Qt's `destroyed` can crash a garbage collection.
        owner = self._owner()
        gone = owner is None or (isinstance(owner, QObject) and not isalive(owner))
        if gone or self.cancelled or not threading.main_thread().is_alive():
            raise Cancelled
        self.state = stage, fraction


class Runner:
    """Runs a widget's work. Only the latest counts."""

    def __init__(self, owner: QObject) -> None:
        self.thread: BackgroundThread | None = None
        self._owner, self._timer = owner, QTimer(owner)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return self.thread is not None

    def start(
        self, work: Callable[[Progress], Result], done: Callable[[Future[Result]], None]
    ) -> None:
        """`work` must touch no widget. `done` then gets its result in the window's thread."""
        self.cancel()
        self.thread, self._done = BackgroundThread(work, self._owner), done
        self._timer.start(_TICK_MS)

    def cancel(self) -> None:
        if self.thread:
            self.thread.cancelled = True
        self.thread = None
        self._timer.stop()

    def _poll(self) -> None:
        if (thread := self.thread) and thread.future.done():
            self.cancel()
            self._done(thread.future)
