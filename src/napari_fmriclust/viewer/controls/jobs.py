"""A button that starts a job, with its progress, Cancel and a message."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from magicgui.widgets import Container, ProgressBar, PushButton
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QMainWindow, QMessageBox, QWidget

from ...errors import InputError, UnknownSpace
from ...progress import Progress
from ..runner import BackgroundThread
from .parts import packed, text_label

# A job shorter than this shows no progress, so that the dock does not jump.
_REPORT_MS = 400
_POLL_MS = 12
Result = TypeVar("Result")
Action = Callable[[], str | None]  # it may give a message


def ask(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(
        QMessageBox.Icon.Question, "napari-fmriclust", question, buttons.Yes | buttons.No, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box.exec() == buttons.Yes


class JobBar(Container):
    def __init__(self, button_text: str, pressed: Action) -> None:
        self.run_button = self.button(button_text, "", pressed)
        self.cancel_button = PushButton(text="Cancel", enabled=False)
        self.bar, self.status = ProgressBar(max=1000), text_label()
        buttons = packed(self.run_button, self.cancel_button, across=True)
        super().__init__(widgets=[buttons, self.bar, self.status], labels=False)
        self.margins = (0, 0, 0, 0)
        self.bar.visible = False
        self.controls: list[QWidget] = [self.run_button.native]  # disabled while a job runs
        self._thread: BackgroundThread | None = None
        self._polling, self._reporting = QTimer(self.native), QTimer(self.native)
        self._polling.timeout.connect(self._poll)
        self._reporting.timeout.connect(self._report)
        self.cancel_button.clicked.connect(self.cancel)

    @property
    def busy(self) -> bool:
        return self._thread is not None

    @property
    def _docked(self) -> bool:
        """napari closes a widget by taking it out of its dock, and may keep it alive."""
        return isinstance(self.native.window(), QDockWidget | QMainWindow)

    def start(
        self,
        work: Callable[[Progress], Result],
        show: Callable[[Result], str | None],
        vouch: Callable[[], None] | None = None,
    ) -> None:
        """Do `work` in a thread, then `show` its result in this one, and say what that returns.

        It ends any earlier job, and must touch no widget.
        If the work doubts a space and the user confirms it, `vouch` is called and it starts again.
        """

        def conclude(future: Future[Result]) -> str | None:
            if not (vouch and isinstance(doubt := future.exception(), UnknownSpace)):
                return show(future.result())
            if not ask(self.native, f"{doubt} Are they?"):
                return "Nothing was done, as the spaces may differ."
            vouch()
            self.start(work, show)
            return None

        self.cancel()
        self._conclude, self._was_docked = conclude, self._docked
        self._set_thread(BackgroundThread(work, self.native))

    def button(self, text: str, tooltip: str, pressed: Action) -> PushButton:
        """One whose outcome is told here."""
        button = PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(lambda: self.attempt(pressed))
        return button

    def attempt(self, action: Action) -> None:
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
        if self._thread:
            self._thread.cancelled = True
            self._set_thread(None, "Cancelled.")

    def _poll(self) -> None:
        if self._was_docked and not self._docked:
            self.cancel()
        elif (thread := self._thread) and thread.future.done():
            self._set_thread(None)
            self.attempt(lambda: self._conclude(thread.future))

    def _report(self) -> None:
        if self._thread:
            (stage, fraction), self.bar.visible = self._thread.state, True
            self.status.value, self.bar.value = f"{stage}…", int(1000 * min(fraction, 1))

    def _set_thread(self, thread: BackgroundThread | None, message: str = "") -> None:
        self._thread, self.status.value, self.bar.value = thread, message, 0
        self.cancel_button.enabled, self.bar.visible = self.busy, False
        for control in self.controls:
            control.setEnabled(not self.busy)
        for timer, interval in (self._polling, _POLL_MS), (self._reporting, _REPORT_MS):
            if thread:
                timer.start(interval)
            else:
                timer.stop()
