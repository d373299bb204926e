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
from qtpy.QtCore import QObject

from ..errors import Cancelled
from ..progress import Progress

Result = TypeVar("Result")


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
