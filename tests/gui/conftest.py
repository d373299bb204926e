import napari
import numpy as np
import pytest
from helpers import save
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QPushButton


@pytest.fixture
def viewer(qtbot):
    """A real window, with the plugins found as they are for a user."""
    made = napari.Viewer()
    made.window.resize(1366, 768)
    qtbot.wait(50)
    yield made
    made.close()


@pytest.fixture
def dock(viewer, qtbot):
    def open_widget(name="Modularity clustering"):
        widget = viewer.window.add_plugin_dock_widget("napari-fmriclust", name)[1]
        qtbot.waitUntil(widget.native.isVisible)
        return widget

    return open_widget


@pytest.fixture
def drop(viewer, tmp_path):
    """Save an image and open it with our reader."""

    def open_image(made, name, plugin="napari-fmriclust"):
        return viewer.open(save(made, tmp_path / name), plugin=plugin)[0]

    return open_image


@pytest.fixture
def press(qtbot):
    """Click a real button, wait for its job, and give the widget's message."""

    def click(widget, text, wait=True):
        [button] = [each for each in widget.native.findChildren(QPushButton) if each.text() == text]
        assert button.isEnabled()
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        if wait:
            qtbot.waitUntil(lambda: not widget.jobs.busy, timeout=120_000)
        return widget.jobs.status.value

    return click


@pytest.fixture
def views(viewer, qtbot):
    """The Brain views, which open with the first image."""

    def find():
        name = "Brain views (napari-fmriclust)"
        qtbot.waitUntil(lambda: name in viewer.window.dock_widgets)
        qtbot.wait(400)
        return viewer.window.dock_widgets[name]

    return find


@pytest.fixture
def click_canvas(viewer, qtbot):
    """Click with the mouse where a point of the world, as (z, y, x), is drawn."""

    def click(point):
        camera, canvas = viewer.scene.camera, viewer.window._qt_viewer.canvas.native
        offset = np.subtract(point, camera.center) * camera.zoom
        up, right = np.array([0, 1, 0]), np.array([0, 0, 1])
        if viewer.dims.ndisplay == 3:
            up = np.array(camera.up_direction)
            right = np.cross(camera.view_direction[::-1], up[::-1])[::-1]
        pixel = canvas.rect().center() + QPoint(round(offset @ right), round(-offset @ up))
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=pixel)
        qtbot.wait(50)

    return click
