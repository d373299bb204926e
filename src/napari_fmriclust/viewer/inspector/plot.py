"""A plot in napari's theme. It is drawn when Qt paints it, and so only if it can be seen."""

from __future__ import annotations

import logging
from collections.abc import Callable

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from napari import Viewer
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from qtpy.QtWidgets import QDialog, QSizePolicy, QToolButton, QVBoxLayout, QWidget

from ...figures.page import DRAWING
from ...figures.plots import styled

Drawing = Callable[[Figure], object]
_DOTS_PER_INCH, _RETRY_MS = 96, 200


class Plot(QWidget):
    """With a `title`, a button in its corner opens it in a large window of that name."""

    clicked = Signal(float)  # at this value of the x axis

    def __init__(self, viewer: Viewer, title: str | None = None, hint: str = "") -> None:
        super().__init__()
        self._viewer, self._title, self._hint = viewer, title, hint
        self.drawing: Drawing | None = None
        self._problem = ""
        self.canvas: FigureCanvasAgg | None = None  # with the drawing as it is to be shown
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
        self.enlarge_button.setVisible(bool(drawing and self._title))
        if self.enlarged:
            self.enlarged.plot(drawing)
        self._redraw()

    def _redraw(self) -> None:
        self.canvas = None
        self.update()

    def _draw(self, drawing: Drawing) -> None:
        # A job may be drawing a figure, for which the window must not wait.
        if not DRAWING.acquire(blocking=False):
            return QTimer.singleShot(_RETRY_MS, self._redraw)
        theme, dots = get_theme(self._viewer.theme), _DOTS_PER_INCH * self.devicePixelRatioF()
        inches = self.width() / _DOTS_PER_INCH, self.height() / _DOTS_PER_INCH
        button = self.enlarge_button.height() / self.height() if self._title else 0
        layout = ConstrainedLayoutEngine(rect=(0, button, 1, 1 - button))
        try:
            with styled(theme.background.as_hex(), theme.text.as_hex()):
                canvas = FigureCanvasAgg(Figure(inches, dots, layout=layout))
                drawing(canvas.figure)
                canvas.draw()
            self.canvas = canvas
        except Exception as error:
            logging.getLogger(__name__).exception("A plot failed")
            self.drawing, self._problem = None, f"This could not be drawn: {error}"
        finally:
            DRAWING.release()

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
        if self.drawing and not self.canvas:
            self._draw(self.drawing)
        with QPainter(self) as painter:
            if self.canvas:
                pixels, kind = bytes(self.canvas.buffer_rgba()), QImage.Format.Format_RGBA8888
                width, height = self.canvas.get_width_height()
                painter.drawImage(self.rect(), QImage(pixels, width, height, kind))
            elif not self.drawing:
                paint_hint(painter, self, self._problem or self._hint)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self.enlarge_button.adjustSize()
        self.enlarge_button.move(0, self.height() - self.enlarge_button.height())
        self._redraw()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and self.canvas and event.button() == Qt.MouseButton.LeftButton:
            axes, spot = self.canvas.figure.axes[0], event.position()
            pixel = np.array([spot.x(), self.height() - spot.y()]) * self.devicePixelRatioF()
            if axes.bbox.contains(*pixel):
                self.clicked.emit(float(axes.transData.inverted().transform(pixel)[0]))


def paint_hint(painter: QPainter, widget: QWidget, text: str) -> None:
    """Say faintly what will fill an empty widget."""
    painter.setOpacity(0.6)
    flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
    painter.drawText(widget.rect().adjusted(20, 0, -20, 0), flags, text)
