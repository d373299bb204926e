"""How napari responds. Needs a screen, or `xvfb-run -a`."""

import os
import threading
import time

import numpy as np
from common import row, table, timed


def workers():
    return [each for each in threading.enumerate() if each.name == "fmriclust"]


def idle():
    return not workers()


def main(data):
    os.environ["NAPARI_CONFIG"] = ""
    import napari
    from qtpy.QtCore import QEventLoop, QTimer

    from napari_fmriclust import cluster
    from napari_fmriclust.viewer.jobs import CACHE

    small, large = data.case("phantom-7"), data.case("phantom-2mm")
    viewer = napari.Viewer()

    def spin(until, tick_ms=10):
        """Run the window until a condition holds. Gives the seconds, and its longest pause."""
        loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

        def tick():
            ticks.append(time.perf_counter())
            if until():
                loop.quit()

        timer.timeout.connect(tick)
        timer.start(tick_ms)
        loop.exec()
        return ticks[-1] - ticks[0], np.diff(ticks).max()

    def rest(seconds=0.5):
        end = time.perf_counter() + seconds
        return spin(lambda: time.perf_counter() > end)[1]

    def run(widget):
        widget.jobs.run_button.native.click()
        seconds, pause = spin(lambda: not widget.jobs.busy)
        return f"{seconds:.2f}", f"{1000 * max(pause, rest()):.0f}"

    def open_case(case):
        viewer.layers.clear()
        return viewer.open([case.bold, case.mask], plugin="napari-fmriclust")

    def dock(name, mask=None):
        viewer.window.remove_dock_widget("all")
        widget = viewer.window.add_plugin_dock_widget("napari-fmriclust", name)[1]
        if mask:
            widget.mask.value = mask
        rest()
        return widget

    table("In napari", "", "seconds", "longest pause of the window, ms")
    widget = dock("Modularity clustering", open_case(small)[1])
    row("phantom-7: the first modularity run, which loads libraries", *run(widget))
    widget.form.widgets["n_clusters"].value = 17
    row("phantom-7: again with 17 clusters", *run(widget))
    for name in "DMoN", "Consensus":
        row(f"phantom-7: then {name}", *run(dock(f"{name} clustering", viewer.layers["mask"])))

    seconds, (bold, mask) = timed(open_case, large)
    row("phantom-2mm: opening the run and its mask", f"{seconds:.2f}", "all of it")
    rest()
    frames = np.random.default_rng(0).permutation(len(bold.data))[:40]
    slowest = max(timed(viewer.dims.set_current_step, 0, frame)[0] for frame in frames)
    row("phantom-2mm: the slowest of 40 random frames", f"{slowest:.3f}", "")

    delays = []
    for name in "Modularity", "DMoN", "Consensus":
        widget = dock(f"{name} clustering", mask)
        for after in 0.3, 1.2, 2.0, 2.6, 4.5:
            CACHE.clear()
            widget.jobs.run_button.native.click()
            rest(after)
            widget.jobs.cancel_button.native.click()
            delays.append(spin(idle)[0])
    row("phantom-2mm: from Cancel to the thread's end, slowest of 15", f"{max(delays):.2f}", "")

    widget, in_worker, in_script = dock("Modularity clustering", mask), [], []
    for _ in range(15):
        CACHE.clear()
        widget.jobs.run_button.native.click()
        # Waiting in a thread, as a quick timer would itself compete with the worker.
        threading.Thread(target=lambda: in_worker.append(timed(workers()[0].join)[0])).start()
        spin(lambda: not widget.jobs.busy, tick_ms=500)
        rest()
        in_script.append(timed(cluster, large.bold, mask=large.mask, progress=False)[0])
    row("phantom-2mm: modularity in the worker, median of 15", f"{np.median(in_worker):.2f}", "")
    row("phantom-2mm: the same in a script", f"{np.median(in_script):.2f}", "")

    inspector = dock("Cluster inspector")
    row("phantom-2mm: Inspect", *run(inspector))
    for seed in "the clicked voxel", "the clicked cluster":
        inspector.signal.seed.value = seed
        spin(lambda: not inspector.jobs.busy)
        labels, times = inspector.map.value, []
        for voxel in np.argwhere(labels.data)[::15_000]:
            times.append(timed(inspector.on_click, (0, *labels.data_to_world(voxel)))[0])
            rest(0.3)
        row(
            f"phantom-2mm: correlation map of {seed}, slowest of {len(times)}",
            f"{max(times):.3f}",
            "",
        )

    widget = dock("Modularity clustering", mask)
    widget.form.widgets["n_clusters"].value, widget.form.widgets["contiguous"].value = 1000, True
    row("phantom-2mm: 1,000 contiguous parcels, series cached", *run(widget))
    inspector = dock("Cluster inspector")
    row("1,000 parcels: Inspect", *run(inspector))
    row("1,000 parcels: sorting the table", f"{timed(inspector.table.rows.sort, 4)[0]:.3f}", "")
    row("1,000 parcels: choosing a row", f"{timed(inspector.table.selectRow, 500)[0]:.3f}", "")
    viewer.close()
