"""Follow docs/walkthrough.md in a 1366 x 768 window, and save its pictures. Needs Chromium."""

import os
import subprocess
import tempfile
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""
import napari
from PIL import Image
from qtpy.QtTest import QTest

from napari_fmriclust.viewer.sample import start_demo

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def shrink(name):
    with Image.open(IMAGES / name) as picture:
        picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
            IMAGES / name, optimize=True
        )


def main():
    IMAGES.mkdir(exist_ok=True)
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)

    def finish(widget):
        while widget.jobs.busy:
            QTest.qWait(100)
        QTest.qWait(800)

    def press(widget, button):
        button.native.click()
        finish(widget)

    def shoot(name):
        viewer.reset_view()
        QTest.qWait(800)
        viewer.window.screenshot(IMAGES / name, canvas_only=False, flash=False)
        shrink(name)

    widget = start_demo(viewer)
    finish(widget)
    viewer.dims.set_point(1, 10)
    shoot("sample.png")
    widget.fold.expand(animate=False)
    viewer.dims.roll()
    viewer.dims.set_point(3, -38)
    shoot("options.png")
    viewer.dims.order = range(4)
    viewer.window.remove_dock_widget(widget.native)

    inspector = viewer.window.add_plugin_dock_widget("napari-fmriclust", "Cluster inspector")[1]
    press(inspector, inspector.jobs.run_button)
    inspector.signal.seed.value = "the clicked cluster"
    finish(inspector)
    inspector.table.selectRow(1)
    shoot("signal.png")
    inspector.signal.seed.value = "off"
    inspector.tabs.setCurrentWidget(inspector.quality.native)
    press(inspector, inspector.quality.assess_button)
    press(inspector, inspector.quality.confidence_button)
    shoot("quality.png")
    inspector.tabs.setCurrentWidget(inspector.counting.native)
    press(inspector, inspector.counting.sweep_button)
    inspector.counting.level.value = 4
    shoot("sweep.png")

    with tempfile.TemporaryDirectory() as folder:
        report = inspector.subject.inspection.export(Path(folder, "sample"))[-1]
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--hide-scrollbars",
        ]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        flags += [
            f"--user-data-dir={folder}",
            "--window-size=1060,1000",
            f"--screenshot={IMAGES / 'report.png'}",
        ]
        subprocess.run(["chromium", *flags, report.as_uri()], check=True, capture_output=True)
    shrink("report.png")
    viewer.close()


if __name__ == "__main__":
    main()
