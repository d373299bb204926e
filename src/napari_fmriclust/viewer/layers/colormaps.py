"""The colours of maps and overlays."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from napari.utils.colormaps import Colormap, CyclicLabelColormap, DirectLabelColormap

from ...results.parcellation import Parcellation

# Labels above the highest get colours too, for painting with.
_SPARE_COLORS, _MOST_CYCLIC = 64, 4000

# Clear at zero.
SHARES = Colormap(
    name="share",
    colors=[
        (0.2, 0, 0.3, 0),
        (0.27, 0, 0.33, 1),
        (0.23, 0.32, 0.55, 1),
        (0.13, 0.66, 0.52, 1),
        (1, 0.9, 0.14, 1),
    ],
    controls=[0, 0.01, 0.5, 0.75, 1],
)


def label_colormap(
    colors: Mapping[int, str], parcellation: Parcellation
) -> CyclicLabelColormap | DirectLabelColormap:
    """`colors` for its labels, and the map's own for any other."""
    highest = max(colors, default=0)
    if highest > _MOST_CYCLIC:
        others: dict[int | None, str] = {0: "transparent", None: "white"}
        return DirectLabelColormap(color_dict=dict([*colors.items(), *others.items()]))
    cycle = [
        colors.get(label) or parcellation.color_of(label)
        for label in range(1, highest + _SPARE_COLORS)
    ]
    return CyclicLabelColormap(colors=["transparent", *cycle])


def contrast_of(values: np.ndarray) -> tuple[float, float]:
    sample = values.ravel()[:: 7 if values.size > 1e6 else 1]
    sample = sample[np.isfinite(sample) & (sample != 0)]
    low, high = np.percentile(sample.astype(np.float32), [0.5, 99.8]) if sample.size else (0, 1)
    # Headroom keeps white matter grey enough for labels to stand out on it.
    low, high = min(float(low), 0.0), 1.2 * high
    return low, float(high) if high > low else low + 1


def cortex_contrast_of(values: np.ndarray) -> tuple[float, float]:
    """The cortex has no air around it, and must not be as black as the canvas."""
    sample = values[np.isfinite(values) & (values != 0)].astype(np.float32)
    low, high = np.percentile(sample, [2, 98]).tolist() if sample.size else (0, 1)
    margin = (high - low) / 4 or 1
    return low - margin, high + margin / 4
