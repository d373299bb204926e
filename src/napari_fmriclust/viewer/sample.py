"""The sample data, and the demonstration that clusters it."""

from __future__ import annotations

from typing import Any

import napari

from ..io.reading import open_volume
from ..simulation import simulate, template
from .layers import LayerData, volume_layer
from .orientation import orient


def simulated_run() -> list[LayerData]:
    sample, layers = simulate(), []
    for name, image, visible in (
        ("MNI152 template", template()[0], True),
        ("grey matter", sample.mask, False),
        ("simulated run", sample.bold, True),
    ):
        volume = open_volume(image)
        volume.name = name
        layers.append(volume_layer(volume, name))
        layers[-1][1]["visible"] = visible
    if viewer := napari.current_viewer():
        orient(viewer)
    return layers


def start_demo(viewer: Any) -> Any:
    """Open the sample and the modularity widget, and press Run. Gives the widget."""
    viewer.open_sample("napari-fmriclust", "simulated_run")
    widget = viewer.window.add_plugin_dock_widget("napari-fmriclust", "Modularity clustering")[1]
    widget.mask.value = viewer.layers["grey matter"]
    widget.jobs.run_button.native.click()
    return widget


def show_demo() -> None:
    start_demo(napari.Viewer())
    napari.run()
