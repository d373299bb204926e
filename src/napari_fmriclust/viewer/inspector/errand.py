"""Work that is too short for a progress bar, and too long for the window's thread."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from qtpy.QtCore import QObject, QTimer

Result = TypeVar("Result")


class Errand(Generic[Result]):
    """Only the latest request counts. It runs beside the inspector's job, and does not end it."""

    def __init__(self, parent: QObject, done: Callable[[Future[Result]], None]) -> None:
        self._done, self._thread = done, ThreadPoolExecutor(1, "fmriclust")
        self._outcome: Future[Result] | None = None
        self._timer = QTimer(parent)
        self._timer.timeout.connect(self._poll)

    @property
    def busy(self) -> bool:
        return self._outcome is not None

    def start(self, work: Callable[[], Result]) -> None:
        """`work` must touch no widget. `done` then gets its outcome in the window's thread."""
        self.cancel()
        self._outcome = self._thread.submit(work)
        self._timer.start(10)

    def cancel(self) -> None:
        if self._outcome:
            self._outcome.cancel()
        self._outcome = None
        self._timer.stop()

    def _poll(self) -> None:
        if (outcome := self._outcome) and outcome.done():
            self.cancel()
            self._done(outcome)
