"""Our widgets share one dock area as tabs, since two of them stacked overflow a laptop's screen."""

from __future__ import annotations

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QDockWidget, QMainWindow, QWidget

_SHARES = "fmriclust_shares_dock"


def share_dock(widget: QWidget) -> None:
    """Call while making a widget, which napari docks right afterwards."""
    widget.setProperty(_SHARES, True)
    _Docker(widget)


class _Docker(QTimer):
    def __init__(self, widget: QWidget) -> None:
        super().__init__(widget)
        # A window grows to hold the stacked docks before there is a chance to tabify them.
        self._sizes = {id(each): each.size() for each in QApplication.topLevelWidgets()}
        self.setSingleShot(True)
        self.timeout.connect(self._tabify)
        self.start(0)

    def _tabify(self) -> None:
        widget = self.parent()
        dock = widget.parent() if widget else None
        window = dock.parent() if dock else None
        if not (isinstance(dock, QDockWidget) and isinstance(window, QMainWindow)):
            return
        for other in window.findChildren(QDockWidget):
            inner = other.widget()
            is_ours = other is not dock and inner is not None and inner.property(_SHARES)
            beside = window.dockWidgetArea(other) == window.dockWidgetArea(dock)
            if is_ours and beside and other.isVisible() and not other.isFloating():
                window.tabifyDockWidget(other, dock)
                dock.show()
                dock.raise_()
                if not window.isMaximized() and (layout := window.layout()) is not None:
                    layout.activate()
                    window.resize(self._sizes.get(id(window), window.size()))
                return
