"""How napari responds, from the first run after installation on. Needs a screen, or `xvfb-run -a`.

A pause is the longest time for which the window took no event, from the action until it is drawn.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest.mock import patch

import nibabel as nib
import numpy as np
from common import row, table

PLUGIN = "napari-fmriclust"
clock = time.perf_counter


class Window:
    def __init__(self):
        import napari

        self.viewer = napari.Viewer()
        self.viewer.window.resize(1366, 768)
        self.widget = None
        self.rest()

    def spin(self, action, until, then_rest=0.0):
        """Gives the seconds from an action until a condition holds, and the longest pause."""
        from qtpy.QtCore import QEventLoop, QTimer
        from qtpy.QtWidgets import QApplication

        loop, timer, ticks, ends = QEventLoop(), QTimer(), [clock()], []

        def tick():
            ticks.append(clock())
            if acted and not ends and until():
                QApplication.sendPostedEvents()  # what is yet to be drawn counts
                ends.append(clock())
                QTimer.singleShot(int(1000 * then_rest), loop.quit)

        acted = False
        timer.timeout.connect(tick)
        timer.start(10)
        action()
        acted = True
        loop.exec()
        return ends[0] - ticks[0], np.diff(ticks).max()

    def rest(self, seconds=0.7):
        self.spin(lambda: None, lambda: True, seconds)

    def measure(self, name, action, until=None):
        seconds, pause = self.spin(action, until or self.idle, then_rest=0.7)
        row(name, f"{seconds:.2f}", f"{1000 * pause:.0f}")

    def idle(self):
        return self.widget is None or not self.widget.jobs.busy

    def open(self, *paths):
        return self.viewer.open(list(paths), plugin=PLUGIN)

    def dock(self, name):
        if self.widget is not None:
            self.viewer.window.remove_dock_widget(self.widget.native)
        self.widget = self.viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]

    def press(self, name, text="Run", **settings):
        from qtpy.QtWidgets import QPushButton

        for key, value in settings.items():
            self.widget.form.widgets[key].value = value
        buttons = self.widget.native.findChildren(QPushButton)
        self.measure(name, next(each for each in buttons if each.text() == text).click)
        message = self.widget.jobs.status.value
        assert not message.startswith(("Cannot", "Failed")), message

    def clear(self):
        self.viewer.layers.clear()
        self.rest()


def at_3_mm(window, case, folder):
    layers = window.viewer.layers
    window.measure("phantom-7: opening the run, as the first", lambda: window.open(case.bold))
    window.measure("opening its mask", lambda: window.open(case.mask))
    window.measure("opening the widget", lambda: window.dock("Modularity clustering"))
    window.widget.mask.value = layers["mask"]
    window.press("the first run after installation, which compiles")
    window.press("another K: 8", n_clusters=8)
    window.press("another K: 17", n_clusters=17)
    window.press("another K: 7", n_clusters=7)
    saved = str(folder / "map.nii.gz")
    window.measure("saving the map", lambda: layers[-1].save(saved, plugin=PLUGIN))
    window.measure("opening the inspector", lambda: window.dock("Cluster inspector"))
    window.press("Inspect", "Inspect")
    window.measure("choosing a row", lambda: window.widget.table.selectRow(2))
    window.press("Test reliability", "Test reliability")
    window.press("Sweep", "Sweep")
    window.dock("Consensus clustering")
    window.press("consensus")
    window.dock("Modularity clustering")
    window.press("the first parcels, which compile", n_clusters=200, contiguous=True)
    window.dock("DMoN clustering")
    window.press("DMoN, which loads torch", n_clusters=7, contiguous=False)
    window.press("DMoN, 1,000 contiguous parcels", n_clusters=1000, contiguous=True)
    window.dock("Cluster inspector")
    window.press("1,000 parcels: Inspect", "Inspect")
    window.measure("1,000 parcels: choosing a row", lambda: window.widget.table.selectRow(500))


def at_2_mm(window, case):
    viewer = window.viewer
    window.dock("Modularity clustering")
    window.measure("phantom-2mm: from opening to the first frame", lambda: window.open(case.bold))
    window.measure("a late frame, at once", lambda: viewer.dims.set_current_step(0, 250))
    window.spin(lambda: None, lambda: not threads("fmriclust"))
    window.measure("another, once the file is indexed", lambda: viewer.dims.set_current_step(0, 99))
    window.measure("opening an atlas", lambda: window.open(case.parcels))
    widget = window.widget
    widget.jobs.run_button.native.click()
    window.rest(1)
    window.measure(
        "from Cancel to the thread's end", widget.jobs.cancel, lambda: not threads("fmriclust")
    )
    atlas = viewer.layers["parcels"]
    window.measure("choosing the atlas as mask", lambda: setattr(widget.mask, "value", atlas))
    widget.region.target.value = "brain"
    labels, sizes = np.unique(nib.load(case.parcels).dataobj, return_counts=True)
    first, second = labels[np.abs(sizes - 1000).argsort()[:2]].tolist()
    widget.region.list.value = [first]
    window.press("a region of about 1,000 voxels by connectivity", n_clusters=3)
    widget.region.list.value = [second]
    window.press("a new region")
    window.press("another K in it", n_clusters=4)
    widget.mask.value = None
    window.press("the whole brain", n_clusters=7)
    window.press("1,000 contiguous parcels", n_clusters=1000, contiguous=True)
    editing_parcels(window, atlas)


def editing_parcels(window, atlas):
    window.dock("Cluster inspector")
    inspector = window.widget
    window.press("inspecting them", "Inspect")
    window.measure("choosing two", lambda: inspector.choose([5, 6]))
    window.press("Merge", "Merge")
    window.press("Undo", "Undo")
    window.press("Split", "Split")
    window.press("giving the parts to the others", "Give it to the others")
    inspector.atlas.other.box.value = atlas
    window.press("naming them from an atlas", "Name clusters")
    inspector.choose([7])
    seed, layers = inspector.signal.seed, window.viewer.layers
    window.measure(
        "the first correlation map",
        lambda: setattr(seed, "value", "the chosen cluster"),
        lambda: "correlation" in layers and window.idle(),
    )


def on_the_cortex(window):
    window.dock("Modularity clustering")
    viewer = window.viewer
    window.measure(
        "opening the sample on the cortex",
        lambda: viewer.open_sample(PLUGIN, "simulated_surface_run"),
    )
    window.measure("another frame", lambda: viewer.dims.set_current_step(0, 3))
    window.press("modularity")
    views = viewer.window.dock_widgets[f"Brain views ({PLUGIN})"]
    for view in "medial", "dorsal":
        window.measure(f"the {view} view", views.buttons[view].click)


def a_study(window, data, folder):
    from people import write_people
    from qtpy.QtWidgets import QFileDialog

    runs, mask = write_people(data.work / "people-2mm", 10, 2, 300)
    window.dock("Group clustering")
    window.widget.output.value, window.widget.mask.value = folder / "study", mask
    with patch.object(QFileDialog, "getOpenFileNames", lambda *_: (list(map(str, runs)), "")):
        window.press("ten people at 2 mm: choosing their runs", "Runs…")
    window.press("their group's map, their own maps and the report")
    window.widget = window.viewer.window.dock_widgets[f"Study browser ({PLUGIN})"]
    window.spin(lambda: None, window.idle)
    window.measure("choosing a person", lambda: window.widget.table.selectRow(3))


def threads(name):
    return [each for each in threading.enumerate() if each.name == name]


def napari_alone():
    os.environ["NAPARI_CONFIG"] = ""
    window, run = Window(), np.ones((2, 95, 117, 99), np.float32)
    labels = run[0].astype(np.uint16)
    window.measure("napari alone: adding its first image", lambda: window.viewer.add_image(run))
    window.measure("napari alone: its first labels", lambda: window.viewer.add_labels(labels))
    window.measure("napari alone: more labels", lambda: window.viewer.add_labels(labels))
    window.viewer.close()


def main(data):
    small, large = data.case("phantom-7"), data.case("phantom-2mm")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(NAPARI_CONFIG="", NUMBA_CACHE_DIR=folder)
        table("In napari", "", "seconds", "longest pause of the window, ms")
        subprocess.run([sys.executable, __file__], check=True)
        window = Window()
        at_3_mm(window, small, Path(folder))
        window.clear()
        at_2_mm(window, large)
        window.clear()
        on_the_cortex(window)
        window.clear()
        a_study(window, data, Path(folder))
        window.viewer.close()


if __name__ == "__main__":
    napari_alone()
