import napari
import pytest
from helpers import save
from qtpy.QtCore import Qt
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
