"""Paint a region on a run's own voxels, or on the cortex."""

from __future__ import annotations

import numpy as np
from napari import Viewer
from napari.layers import Labels, Layer

from ...results.parcellation import Parcellation
from ..layers.making import map_layers
from ..layers.origin import KEY, Placement, amend
from ..layers.sources import source_of
from ..layers.surface_placement import Vertex
from ..layers.updating import set_map

BRUSH_MM = 15


def add_blank_region(viewer: Viewer, placement: Placement) -> Layer:
    """napari's own new layer would have every frame of the run, in voxels of the finest image."""
    geometry = placement.geometry
    blank = Parcellation(np.zeros(geometry.size, np.int32), geometry)
    layers = map_layers(blank, placement, "region")
    amend(layers[-1], is_painted=True)
    viewer.layers.extend(layers)
    for layer in layers:
        if isinstance(layer, Labels):
            layer.brush_size = max(1, round(BRUSH_MM / geometry.spacing))
            layer.n_edit_dimensions, layer.mode = 3, "paint"
    return layers[-1]


def dab(layer: Layer, vertex: Vertex, width_mm: float) -> None:
    """Paint a disc along the mesh, or erase one if its centre is painted. napari has no brush."""
    from scipy.sparse.csgraph import dijkstra

    region, placement = source_of(layer).parcellation(), layer.metadata[KEY].placement
    if (item := placement.item_of(vertex)) is None:
        return
    values = region.values.copy()
    for cortex, span in placement.geometry.hemispheres():
        if cortex.side == vertex.side:
            edges = cortex.anatomy.mesh.edges
            reached = np.isfinite(dijkstra(edges, indices=vertex.number, limit=width_mm / 2))
            values[span][reached[cortex.vertices]] = not region.values[item]
    set_map(layer, region.with_values(values))
