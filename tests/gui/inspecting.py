"""Work the Cluster inspector as a user does."""

from unittest import mock

import numpy as np
from nibabel.affines import apply_affine
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QLineEdit, QPushButton

from napari_fmriclust.viewer.layers.sources import source_of

LEFT = Qt.MouseButton.LeftButton
CTRL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


def axes_of(plot):
    """Those of the drawing that a plot shows."""
    assert plot.isVisible()
    plot.repaint()
    return plot.canvas.figure.axes[0]


class User:
    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.widget = viewer.window.add_plugin_dock_widget("napari-fmriclust", "Cluster inspector")[
            1
        ]
        qtbot.waitUntil(self.widget.native.isVisible)
        self.table, self.canvas = self.widget.table, viewer.window._qt_viewer.canvas.native

    @property
    def layer(self):
        return self.widget.map.value

    @property
    def shown(self):
        """The map as its layer has it."""
        return source_of(self.layer).parcellation()

    def wait(self):
        """Until the inspector has noticed what was done, and is done itself. Gives its message."""
        widget = self.widget
        with self.qtbot.waitSignal(widget._timer.timeout, timeout=60_000):
            pass
        self.qtbot.waitUntil(
            lambda: not (widget.jobs.busy or widget.model.updating), timeout=180_000
        )
        return widget.jobs.status.value

    def open_tab(self, title):
        tabs = self.widget.tabs
        tabs.setCurrentIndex([tabs.tabText(at) for at in range(tabs.count())].index(title))
        self.wait()

    def press(self, text, wait=True):
        buttons = self.widget.native.findChildren(QPushButton)
        [button] = [each for each in buttons if each.text() == text]
        assert button.isEnabled() and button.isVisible()
        QTest.mouseClick(button, LEFT)
        return self.wait() if wait else None

    def will_save_as(self, path):
        """The answer to the next file dialog."""
        answer = mock.patch.object(QFileDialog, "getSaveFileName")

        def once(*_, **__):
            answer.stop()
            return str(path), ""

        answer.start().side_effect = once

    def column(self, title):
        if not self.table.columns:
            return []
        rows, at = self.table.rows, self.titles().index(title)
        texts = [rows.index(row, at).data() for row in range(rows.rowCount())]
        return list(map(int, texts)) if title in ("#", "Size") else texts

    def titles(self):
        return [column.title for column in self.table.columns]

    def _spot(self, label):
        cell = self.table.rows.index(self.column("#").index(label), 1)
        self.table.scrollTo(cell)
        return self.table.visualRect(cell).center()

    def choose(self, *labels):
        for place, label in enumerate(labels):
            held = CTRL if place else Qt.KeyboardModifier.NoModifier
            QTest.mouseClick(self.table.viewport(), LEFT, held, self._spot(label))
        return self.wait()

    def start_typing(self, label, name):
        self.choose(label)
        QTest.mouseDClick(self.table.viewport(), LEFT, pos=self._spot(label))
        editor = self.editor()
        editor.selectAll()
        QTest.keyClicks(editor, name)
        return editor

    def editor(self):
        editor = self.table.indexWidget(self.table.currentIndex())
        assert isinstance(editor, QLineEdit)
        return editor

    def rename(self, label, name):
        QTest.keyClick(self.start_typing(label, name), Qt.Key.Key_Return)
        self.wait()  # twice, as the inspector's timer can overtake the queued name
        self.wait()

    def keys(self, modifiers):
        """Ctrl+Z and its like, on the canvas."""
        self.viewer.window._qt_window.activateWindow()
        self.canvas.setFocus()
        self.qtbot.waitUntil(self.canvas.hasFocus)
        QTest.keyClick(self.canvas, Qt.Key.Key_Z, modifiers)
        return self.wait()

    def click_at(self, world, modifiers=Qt.KeyboardModifier.NoModifier):
        """Click on z, y, x in the viewer."""
        self.viewer.scene.camera.center = tuple(world)
        QTest.mouseClick(self.canvas, LEFT, modifiers, self.canvas.rect().center())
        return self.wait()

    def click_voxel(self, affine, voxel, **options):
        world = apply_affine(affine, voxel)[::-1]
        self.viewer.dims.set_point(self.viewer.dims.ndim - 3, world[0])
        return self.click_at(world, **options)

    def assert_agreement(self):
        """The table, the plots and the canvas are of one map, and no other is shown."""
        shown, measured = self.shown, self.widget.model.inspected.measured
        labels, sizes = np.unique(shown.values[shown.values > 0], return_counts=True)
        listed = sorted(
            zip(self.column("#"), self.column("Size"), self.column("Name"), strict=True)
        )
        assert listed == list(zip(labels, sizes, map(shown.name_of, labels), strict=True))
        assert [each.color for each in measured.clusters] == list(map(shown.color_of, labels))
        assert self.layer.visible
        if self.widget.signal.matrix.isVisible():
            matrix = axes_of(self.widget.signal.matrix).images[0]
            assert matrix.get_array().shape == (len(labels),) * 2
