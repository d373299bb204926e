"""The settings of a figure, from which its form and its options are made."""

from __future__ import annotations

from typing import Literal

from ..settings import Options, option


class FigureSettings(Options):
    layout: Literal["slices", "networks", "cortex"] | None = option(
        None,
        "Layout",
        "Slices over anatomy, a panel for each network, or lateral and medial views of the cortex. "
        "Unset: slices for a volume, and cortex for a surface.",
    )
    cuts: str | None = option(
        None, "Slices (mm)", "Which slices to show, such as z=-10,20,x=4. Unset: automatic."
    )
    width: float = option(180, "Width (mm)", "The printed width in mm.", ge=40, le=600)
    dpi: int = option(300, "Resolution (dpi)", "Dots per inch of the pictures.", ge=50, le=1200)
