"""Lay rows of pictures and a legend out on a page of a given width."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from ..io.label_tables import LabelTable
from ..progress import Progress
from .names import shortened
from .options import FigureSettings

MM_PER_INCH = 25.4
_FONT_POINTS = 7
# On the page, in mm.
_LINE, _MARGIN, _GAP, _SWATCH = 3.6, 1.5, 1.2, 2.4
_LONGEST_LEGEND = 60
# matplotlib's settings are global, and a report is drawn in another thread than the inspector.
DRAWING = threading.RLock()


@dataclass(frozen=True)
class Panel:
    """A picture of part of the brain. All panels of a page are drawn to one scale."""

    size: tuple[float, float]  # width and height, in mm of brain
    render: Callable[[tuple[int, int]], np.ndarray]  # rows x columns x RGB(A), the top row first
    caption: str = ""
    sides: Sequence[str] = ("", "")  # the letters at its left and right
    title: str = ""
    dark: bool = False
    outline: tuple[float, float, float, float] | None = None  # a frame, in shares of the panel


def colors_of(labels: np.ndarray, table: LabelTable) -> np.ndarray:
    """RGBA for each label, clear where it is not in the table."""
    numbers = np.array([0, *sorted(table)])
    colors = to_rgba_array(["none", *(table[label][1] for label in numbers[1:].tolist())])
    index = np.searchsorted(numbers, labels).clip(max=len(numbers) - 1)
    return colors.astype(np.float32)[np.where(numbers[index] == labels, index, 0)]


Page = list[list[Panel]]  # in rows


def compose(
    rows: Page, legend: LabelTable, settings: FigureSettings, progress: Progress, kind: str = "png"
) -> bytes:
    """The content of a file of this `kind`."""
    # Names stay text, which an editor can change and a journal can search.
    with DRAWING, rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        figure = _laid_out(rows, legend, settings.width, settings.dpi, progress)
        figure.savefig(content := io.BytesIO(), format=kind, dpi=settings.dpi, facecolor="white")
    return content.getvalue()


def _laid_out(rows: Page, legend: LabelTable, width: float, dpi: int, progress: Progress) -> Figure:
    """`width` is the page's, in mm. Its height follows from the rows."""
    scale = min(
        (width - _GAP * (len(row) + 1)) / sum(panel.size[0] for panel in row) for row in rows
    )
    # A lone slice is not blown up to the whole page.
    scale = min(scale, 0.5 * width / max(panel.size[1] for row in rows for panel in row))
    heights = [
        _GAP
        + scale * max(panel.size[1] for panel in row)
        + _LINE * (any(panel.title for panel in row) + any(panel.caption for panel in row))
        for row in rows
    ]
    entries, columns = _legend_entries(legend, width)
    height = sum(heights) + 2 * _MARGIN + _LINE * -(-len(entries) // columns)
    figure = Figure((width / MM_PER_INCH, height / MM_PER_INCH), dpi=dpi, facecolor="white")
    paper = _Paper(figure, width, height)
    top = 0.0
    for number, (row, row_height) in enumerate(zip(rows, heights, strict=True)):
        progress("Drawing the figure", number / len(rows))
        paper.row(row, top, row_height, scale)
        top += row_height
    paper.legend(entries, columns, top + _MARGIN)
    paper.axes.set(xlim=(0, width), ylim=(height, 0))
    return figure


def _legend_entries(legend: LabelTable, width: float) -> tuple[list[tuple[str, str]], int]:
    """Each entry's text and colour, and how many fit side by side."""
    if len(legend) > _LONGEST_LEGEND:
        return [(f"{len(legend):,} clusters; the map's table has their names.", "none")], 1
    entries = [(shortened(name), color) for name, color in legend.values()]
    font = FontProperties(size=_FONT_POINTS)
    points = [
        text_to_path.get_text_width_height_descent(name, font, False)[0] for name, _ in entries
    ]
    widest = max(points, default=0) / 72 * MM_PER_INCH + 2.5 * _SWATCH
    return entries, int(np.clip((width - 2 * _MARGIN) // widest, 1, max(1, len(entries))))


class _Paper:
    """One set of axes over the whole figure, in mm from its top left."""

    def __init__(self, figure: Figure, width: float, height: float) -> None:
        self.width, self.pixels_per_mm = width, figure.dpi / MM_PER_INCH
        self.axes = figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()

    def row(self, panels: Sequence[Panel], top: float, height: float, scale: float) -> None:
        dark = panels[0].dark
        if dark:
            band = Rectangle((0, top), self.width, height, color="black", linewidth=0.3, zorder=-1)
            self.axes.add_patch(band)
        ink, left = "white" if dark else "black", self.width / 2
        left -= (scale * sum(panel.size[0] for panel in panels) + _GAP * (len(panels) - 1)) / 2
        start = top + _GAP + _LINE * any(panel.title for panel in panels)
        tallest = scale * max(panel.size[1] for panel in panels)
        for panel in panels:
            wide, tall = scale * panel.size[0], scale * panel.size[1]
            above = start + (tallest - tall) / 2
            shape = tuple(max(2, round(side * self.pixels_per_mm)) for side in (tall, wide))
            self.axes.imshow(
                panel.render((shape[0], shape[1])),
                extent=(left, left + wide, above + tall, above),
                interpolation="none",
                aspect="auto",
            )
            if panel.outline:
                x, y, across, down = np.array(panel.outline) * [wide, tall, wide, tall]
                frame = Rectangle((left + x, above + y), across, down, fill=False, color=ink)
                self.axes.add_patch(frame).set_linewidth(0.5)
            self._text(left + 1, start - _LINE * 0.4, panel.title, ink, "left", weight="bold")
            backing = {"facecolor": "black", "linewidth": 0, "pad": 1} if dark else None
            for x, letter in zip((left + 1.5, left + wide - 1.5), panel.sides, strict=True):
                self._text(x, start + _LINE / 2, letter, ink, "center", bbox=backing)
            self._text(left + wide / 2, start + tallest + _LINE * 0.4, panel.caption, ink, "center")
            left += wide + _GAP

    def legend(self, entries: list[tuple[str, str]], columns: int, top: float) -> None:
        lines = -(-len(entries) // columns)
        step = (self.width - 2 * _MARGIN) / (-(-len(entries) // lines) if lines else 1)
        for index, (name, color) in enumerate(entries):
            x, y = _MARGIN + step * (index // lines), top + _LINE * (index % lines + 0.5)
            swatch = Rectangle((x, y - _SWATCH / 2), _SWATCH, _SWATCH, facecolor=color, linewidth=0)
            self.axes.add_patch(swatch)
            self._text(x + 1.4 * _SWATCH, y, name, "black", "left")

    def _text(self, x: float, y: float, text: str, color: str, align: str, **style: Any) -> None:
        if text:
            style |= {"size": _FONT_POINTS, "color": color, "ha": align, "va": "center"}
            self.axes.text(x, y, text, parse_math=False, **style)
