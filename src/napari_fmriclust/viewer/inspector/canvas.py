"""A plot in napari's theme."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme
from qtpy.QtCore import QTimer

from ...figures.plots import styled


class Plot(FigureCanvasQTAgg):
    def __init__(self, viewer: Any, delay_ms: int = 20) -> None:
        super().__init__(Figure((2, 1.4), layout="constrained"))
        self._viewer = viewer
        self._drawing: tuple[Callable[..., Any], tuple[Any, ...]] | None = None
        self.setMinimumHeight(130)
        # Drawing waits its turn, so that a click first shows its effect on the brain.
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.setInterval(delay_ms)
        self._timer.timeout.connect(self._rebuild)
        viewer.events.theme.connect(self._rebuild)
        self._rebuild()

    def plot(self, draw: Callable[..., Any] | None, *arguments: Any) -> None:
        self._drawing = (draw, arguments) if draw else None
        self._timer.start()

    def draw(self) -> None:
        # Ticks are made as the figure is drawn, so that needs the theme too.
        with self._styled():
            super().draw()

    def _styled(self) -> Any:
        theme = get_theme(self._viewer.theme)
        return styled(theme.background.as_hex(), theme.text.as_hex())

    def _rebuild(self, _: Any = None) -> None:
        with self._styled():
            self.figure.clear()
            self.figure.set_facecolor(get_theme(self._viewer.theme).background.as_hex())
            if self._drawing:
                self._drawing[0](self.figure, *self._drawing[1])
        self.draw_idle()
