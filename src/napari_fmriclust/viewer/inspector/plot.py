"""A plot in napari's theme, drawn in the background so that the window never waits for it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from napari import Viewer
from napari.utils.theme import get_theme
from qtpy.QtCore import QSize, Qt, Signal
from qtpy.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QShowEvent
from qtpy.QtWidgets import QDialog, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from ...figures.plots import styled
from ...progress import Progress
from ..runner import Runner

# It runs in a thread, so it touches no widget.
Drawing = Callable[[Figure], object]

_DOTS_PER_INCH = 96


class Picture(NamedTuple):
    pixels: np.ndarray  # rows x columns x RGBA
    frame: tuple[float, ...]  # of the first axes: left, bottom, right, top, as shares
    x_range: tuple[float, float]


def _render(
    drawing: Drawing, size: QSize, scale: float, colors: tuple[str, str], progress: Progress
) -> Picture:
    with styled(*colors):
        progress("Drawing", 0)  # a newer request may have come while it waited its turn
        inches = size.width() / _DOTS_PER_INCH, size.height() / _DOTS_PER_INCH
        figure = Figure(inches, _DOTS_PER_INCH * scale, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        drawing(figure)
        canvas.draw()
    axes = figure.axes[0]
    return Picture(np.array(canvas.buffer_rgba()), (*axes.get_position().extents,), axes.get_xlim())


class Plot(QWidget):
    """With a `title`, a button in its corner opens it in a large window of that name."""

    clicked = Signal(float)  # at this value of the x axis

    def __init__(self, viewer: Viewer, title: str | None = None, hint: str = "") -> None:
        super().__init__()
        self._viewer, self._title, self._hint = viewer, title, hint
        self.drawing: Drawing | None = None
        self._problem = ""
        self.runner = Runner(self)
        self.picture: Picture | None = None
        self.enlarged: Plot | None = None
        self.setMinimumSize(150, 130)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.enlarge_button = QToolButton(self)
        self.enlarge_button.setText("Enlarge")
        self.enlarge_button.setStyleSheet("font-size: 10px; padding: 1px 3px;")
        self.enlarge_button.hide()
        self.enlarge_button.clicked.connect(self._enlarge)
        viewer.events.theme.connect(self._redraw)

    def plot(self, drawing: Drawing | None) -> None:
        """Show another drawing, or none."""
        self.drawing, self._problem = drawing, ""
        if drawing is None or not self.isVisible():
            self.runner.cancel()
            self.picture = None
            self.update()
        self.enlarge_button.setVisible(bool(drawing and self._title))
        if self.enlarged:
            self.enlarged.plot(drawing)
        self._redraw()

    def _redraw(self) -> None:
        if self.drawing and self.isVisible():
            theme, scale = get_theme(self._viewer.theme), self.devicePixelRatioF()
            colors = theme.background.as_hex(), theme.text.as_hex()
            self.runner.start(
                partial(_render, self.drawing, self.size(), scale, colors), self._on_drawn
            )

    def _on_drawn(self, future: Future[Picture]) -> None:
        if error := future.exception():
            logging.getLogger(__name__).error("A plot failed", exc_info=error)
            self._problem = f"This could not be drawn: {error}"
        self.picture = None if error else future.result()
        self.update()

    def _enlarge(self) -> None:
        if self.enlarged is None:
            dialog = QDialog(self)
            dialog.setWindowTitle(self._title)
            dialog.resize(780, 660)
            self.enlarged = Plot(self._viewer, hint=self._hint)
            self.enlarged.clicked.connect(self.clicked)
            QVBoxLayout(dialog).addWidget(self.enlarged)
            self.enlarged.plot(self.drawing)
        if window := self.enlarged.window():
            window.show()
            window.raise_()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            if self.picture:
                pixels, kind = self.picture.pixels.tobytes(), QImage.Format.Format_RGBA8888
                rows, columns, _ = self.picture.pixels.shape
                painter.drawImage(self.rect(), QImage(pixels, columns, rows, kind))
            elif self._problem or not self.drawing:
                paint_hint(painter, self, self._problem or self._hint)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.enlarge_button.adjustSize()
        self.enlarge_button.move(0, self.height() - self.enlarge_button.height())
        self._redraw()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._redraw()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and self.picture and event.button() == Qt.MouseButton.LeftButton:
            (left, bottom, right, top), spot = self.picture.frame, event.position()
            across, up = spot.x() / self.width(), 1 - spot.y() / self.height()
            if left <= across <= right and bottom <= up <= top:
                self.clicked.emit(float(np.interp(across, [left, right], self.picture.x_range)))


def paint_hint(painter: QPainter, widget: QWidget, text: str) -> None:
    """Say faintly what will fill an empty widget."""
    painter.setOpacity(0.6)
    flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
    painter.drawText(widget.rect().adjusted(20, 0, -20, 0), flags, text)
