"""The sample data, and the demonstration that clusters it."""

from __future__ import annotations

from dataclasses import replace

import napari
import numpy as np

from ...io.image import BrainImage, MatrixImage
from ...io.reading import ImageLike, open_image
from ...io.templates import mni_template
from ...simulation import T_R, simulate, simulate_surface
from ..files.opening import LayerData, layer_data, welcome
from ..layers.making import image_layers
from ..scene.showing import TEMPLATE
from .clustering import ClusteringWidget

# Ellipsoids in MNI space: the centre and the radii, in mm.
_REGIONS = {
    "precuneus": ((0, -58, 40), (20, 24, 24)),
    "anterior cingulate": ((0, 30, 22), (14, 22, 22)),
    "left insula": ((-38, 2, 0), (10, 26, 16)),
    "right insula": ((38, 2, 0), (10, 26, 16)),
    "thalamus": ((0, -18, 7), (22, 16, 11)),
}


def simulated_run() -> list[LayerData]:
    sample = simulate()
    welcome(napari.current_viewer())
    return [
        _named(mni_template(), TEMPLATE),
        _named(sample.mask, "grey matter", visible=False),
        _named(_rough_regions(open_image(sample.mask)), "rough regions", visible=False),
        _named(sample.bold, "simulated run"),
    ]


def simulated_surface_run() -> list[LayerData]:
    welcome(napari.current_viewer())
    run = replace(open_image(simulate_surface().bold), header_t_r=T_R)  # nilearn's image has none
    return [_named(run, "simulated cortex")]


def _rough_regions(grey: BrainImage) -> BrainImage:
    """A small atlas to choose a region from."""
    geometry, labels = grey.geometry, np.zeros(grey.geometry.size, np.int16)
    positions = geometry.positions(np.arange(geometry.size))
    for label, (centre, radii) in enumerate(_REGIONS.values(), 1):
        labels[np.linalg.norm((positions - centre) / radii, axis=1) < 1] = label
    atlas = MatrixImage.of(labels * (grey.frame() > 0), geometry, "rough regions")
    return replace(atlas, marked_as_labels=True, label_names=dict(enumerate(_REGIONS, 1)))


def _named(source: ImageLike, name: str, *, visible: bool = True) -> LayerData:
    image = open_image(source)
    image.name = name
    [layer] = image_layers(image, name)
    layer.visible = visible
    return layer_data(layer)


def start_demo(viewer: napari.Viewer) -> ClusteringWidget:
    """Open the sample and the modularity widget, and press Run. Gives the widget."""
    viewer.open_sample("napari-fmriclust", "simulated_run")
    widget = viewer.window.add_plugin_dock_widget("napari-fmriclust", "Modularity clustering")[1]
    widget.mask.value = viewer.layers["grey matter"]
    widget.jobs.run_button.native.click()
    return widget


def show_demo() -> None:
    start_demo(napari.Viewer())
    napari.run()
