"""Colours for labels."""

import colorsys

# Far apart from each other, and from the greys of anatomy.
_FIRST = (
    *("#e8392e", "#2f7de1", "#3dbb4a", "#f7d023", "#a94fd6", "#ff8c1f", "#27d3d8", "#ff85c8"),
    *("#9b5e2a", "#b9f05a", "#137a6e", "#c9b3ff", "#9c1747", "#ffd2a1", "#2a35a8", "#8a8f14"),
    *("#a8f5cf", "#f01fb0", "#8ccaff", "#5b2478"),
)
_GOLDEN_TURN = 0.6180339887


def default_color(label: int) -> str:
    if 1 <= label <= len(_FIRST):
        return _FIRST[label - 1]
    saturation, value = (0.9, 0.55, 0.75)[label % 3], (1.0, 0.7, 0.9, 0.8)[label % 4]
    channels = colorsys.hsv_to_rgb(label * _GOLDEN_TURN % 1, saturation, value)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
