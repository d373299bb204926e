"""Run one job at a time in a background thread, with progress, Cancel and a message."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from magicgui.widgets import Container, Label, ProgressBar, PushButton
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QSizePolicy

from ..errors import Cancelled, InputError
from ..progress import Progress
from ..signals.cache import SeriesCache
from .libraries import load_libraries, no_full_collection

# Shared by all widgets, so that another method reuses the prepared series too.
CACHE = SeriesCache()


def text_label() -> Label:
    """A label that wraps, can be copied, and never reads users' text as HTML."""
    label = Label()
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setWordWrap(True)
    # A long file name must not widen the dock.
    policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    policy.setHeightForWidth(True)
    label.native.setSizePolicy(policy)
    return label


class _Job:
    """Shares only plain Python with its thread, so the widget may vanish at any time."""

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        self.state, self.cancelled = ("Starting", 0.0), threading.Event()
        self.outcome: Future[Any] = Future()
        threading.Thread(target=self._run, args=(work,), name="fmriclust").start()

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            load_libraries(self._progress)
            self.outcome.set_result(work(self._progress))
        except BaseException as error:
            self.outcome.set_exception(error)

    def _progress(self, stage: str, fraction: float) -> None:
        if self.cancelled.is_set() or not threading.main_thread().is_alive():
            raise Cancelled
        self.state = stage, fraction


class Jobs(Container):
    def __init__(self, button_text: str) -> None:
        self.run_button = PushButton(text=button_text)
        self.cancel_button = PushButton(text="Cancel", enabled=False)
        self.bar, self.status = ProgressBar(max=1000), text_label()
        buttons = Container(
            widgets=[self.run_button, self.cancel_button], layout="horizontal", labels=False
        )
        super().__init__(widgets=[buttons, self.bar, self.status], labels=False)
        self.margins = buttons.margins = (0, 0, 0, 0)
        self.bar.visible = False
        self.controls: list[Any] = [self.run_button.native]  # disabled while a job runs
        self._job: _Job | None = None
        self._next_report = 0.0
        self._steps: deque[Iterator[None]] = deque()
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._poll)
        self.cancel_button.clicked.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None or bool(self._steps)

    @property
    def _docked(self) -> bool:
        """napari closes a widget by taking it out of its dock, and may keep it alive."""
        return isinstance(self.native.window(), QDockWidget | QMainWindow)

    def stagger(self, steps: Iterator[None]) -> None:
        """Take one step for each tick, as adding a layer holds the window up for a moment."""
        self._steps.append(steps)
        self._timer.start(30)

    def start(self, work: Callable[[Progress], Any], show: Callable[[Any], str | None]) -> None:
        """Do `work` in a thread, then `show` its result in this one, and say what that returns."""
        self.cancel()
        self._job, self._show, self._was_docked = _Job(work), show, self._docked
        self.native.destroyed.connect(self._job.cancelled.set)
        self._set_busy("Starting…")
        self._timer.start(30)

    def attempt(self, action: Callable[[], str | None]) -> None:
        """Do something quick here, and turn its failure into a message."""
        try:
            message = action()
        except InputError as error:
            message = f"Cannot run: {error}"
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed")
            message = f"Failed with {type(error).__name__}: {error}"
        if message is not None:
            self.status.value = message

    def cancel(self) -> None:
        if self._job:
            self._job.cancelled.set()
            self._job = None
            self._set_busy("Cancelled.")

    def _poll(self) -> None:
        job = self._job
        if self._steps:
            self.attempt(self._step)
        elif job is None:
            self._timer.stop()
        elif self._was_docked and not self._docked:
            self.cancel()
        elif job.outcome.done():
            self._job = None
            self.status.value = ""
            self.attempt(lambda: self._show(job.outcome.result()))
        elif time.monotonic() > self._next_report:
            # Each repaint takes a core from the worker for a moment.
            self._next_report = time.monotonic() + 0.5
            stage, fraction = job.state
            self.status.value, self.bar.value = f"{stage}…", int(1000 * min(fraction, 1))
        if self.cancel_button.enabled and not self.busy:
            self._set_busy(self.status.value)

    def _step(self) -> None:
        with no_full_collection():
            for _ in self._steps[0]:
                return
        self._steps.popleft()

    def _set_busy(self, message: str) -> None:
        self.status.value, self.bar.value = message, 0
        self.cancel_button.enabled = self.bar.visible = self.busy
        for control in self.controls:
            control.setEnabled(not self.busy)
