import subprocess
import sys

from helpers import blocks, image, save

SCRIPT = """
import gc, sys, threading, weakref, napari
from qtpy.QtCore import QEvent, QEventLoop, QTimer
from qtpy.QtWidgets import QApplication, QPushButton

def spin(ms=50):
    loop = QEventLoop()
    QTimer.singleShot(ms, loop.quit)
    loop.exec()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

def press(widget, text):
    next(at for at in widget.native.findChildren(QPushButton) if at.text() == text).click()

def start_everything():
    dock, widget = viewer.window.add_plugin_dock_widget("napari-fmriclust", "Cluster inspector")
    spin()
    widget.signal.seed.value = "the chosen cluster"
    while widget.jobs.busy:
        spin()
    assert widget.model.inspected.brain, widget.jobs.status.value
    widget.signal.matrix.enlarge_button.click()
    widget.table.selectRow(1)
    press(widget, "Sweep")
    assert widget.jobs.busy
    return dock, weakref.ref(widget.model)

viewer = napari.Viewer()
viewer.open(sys.argv[1:], plugin="napari-fmriclust")
labels = viewer.layers[-1]
for collect_in_a_thread in False, True:
    dock, model = start_everything()
    dock.findChild(QPushButton, "QTitleBarCloseButton").click()
    del dock
    for _ in range(4):
        spin()
        collector = threading.Thread(target=gc.collect)
        (collector.start(), collector.join()) if collect_in_a_thread else gc.collect()
    assert not [each for each in QApplication.topLevelWidgets()
                if each.isVisible() and each.windowTitle() == "Connectivity"]
    labels.paint((2, 2, 2), 7 + collect_in_a_thread)
    viewer.theme = "dark" if collect_in_a_thread else "light"
    spin(400)
    assert not (model() and model().inspected), "a closed inspector holds on to the run's series"
start_everything()
viewer.close()
gc.collect()
print("done")
"""


def test_closing_with_work_under_way_never_crashes(run_file, tmp_path):
    labels = save(image(blocks()[1]), tmp_path / "map_dseg.nii")
    command = [sys.executable, "-X", "faulthandler", "-c", SCRIPT, run_file, labels]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr[-3000:]
    assert done.stdout == "done\n"
