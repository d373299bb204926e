"""The names and colours of the map that is on top."""

from __future__ import annotations

import html

import numpy as np
from napari import Viewer
from napari.layers import Labels

from ...results.labelmap import default_name
from ..layers.origin import is_map, origin_of
from ..layers.sources import label_colors, label_names

_MOST_ENTRIES = 20


def legend_of(viewer: Viewer) -> str:
    """Rich text. Hundreds of parcels get none: the cursor tells their names."""
    layer = next((at for at in reversed(viewer.layers) if at.visible and is_map(at)), None)
    found = origin_of(layer).parcellation
    table = found.label_table if found else {}
    if not table or len(table) > _MOST_ENTRIES:
        return ""
    names, colors = label_names(layer), {label: color for label, (_, color) in table.items()}
    if isinstance(layer, Labels):
        colors = label_colors(layer.colormap, np.array(list(table), layer.dtype))
    entries = (
        f'<span style="color: {html.escape(colors[label])}">■</span>&nbsp;'
        + html.escape((names.get(label) or default_name(label))[:40]).replace(" ", "&nbsp;")
        for label in table
    )
    return " &nbsp; ".join(entries)
