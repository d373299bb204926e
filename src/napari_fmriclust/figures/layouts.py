"""The figures of a map, for print and for the report."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from ..errors import InputError, warn_of
from ..geometry.base import Geometry
from ..geometry.greyordinates import Greyordinates
from ..geometry.grid import Grid
from ..geometry.matching import require_same_space
from ..io.image import BrainImage
from ..io.label_tables import LabelTable, with_distinct_names
from ..io.reading import open_volume
from ..io.templates import fsaverage5, mni_template
from ..progress import Progress, silent
from ..results.labelmap import LabelMap
from ..results.moving import placed, placed_in_template
from .cortex import CortexViews, project
from .names import shortened
from .options import FigureSettings
from .page import MM_PER_INCH, Page, Panel, compose
from .planes import Cut, Slicer

_PER_ROW = 4
_MOST_PANELS = 40
_WIDEST_PIXELS = 8000
_STEPS = 10


def draw_map(
    found: LabelMap,
    anatomy: BrainImage | None,
    settings: FigureSettings,
    file_format: str = "png",
    progress: Progress = silent,
) -> bytes:
    """The content of a PNG, SVG or PDF file. With no anatomy, an MNI map gets the template."""
    if not found.values.any():
        raise InputError(f"{found.title} has no cluster to draw.")
    if settings.width / MM_PER_INCH * settings.dpi > _WIDEST_PIXELS:
        raise InputError(f"The figure would be over {_WIDEST_PIXELS:,} pixels wide; lower its dpi.")
    progress("Drawing the figure", 0)
    table, on_surface = found.label_table, isinstance(found.geometry, Greyordinates)
    layout = settings.layout or ("cortex" if on_surface and not settings.cuts else "slices")
    if settings.cuts and layout != "slices":
        raise InputError("Chosen slices need the layout slices.")
    if layout == "slices":
        rows = _slices(slicer_of(found, anatomy), _read_cuts(settings.cuts), table)
    elif layout == "networks":
        rows = _networks(found, anatomy)
    else:
        rows = _cortex(found, anatomy)
    legend = {} if layout == "networks" else with_distinct_names(table)
    return compose(rows, legend, settings, progress, file_format)


def in_steps(shares: np.ndarray, geometry: Geometry) -> LabelMap:
    """Shares from 0 to 1 as a map, whose legend is its scale."""
    steps = range(1, _STEPS + 1)
    # 0.7 in single precision is a little less.
    levels = np.minimum(np.floor(shares * _STEPS + 1e-4) + 1, _STEPS).astype(np.int32)
    return LabelMap(
        np.where(shares > 0, levels, 0),
        geometry,
        names={step: f"{(step - 1) / _STEPS:.0%} to {step / _STEPS:.0%}" for step in steps},
        colors={step: to_hex(colormaps["viridis"]((step - 1) / (_STEPS - 1))) for step in steps},
    )


def _slices(slicer: Slicer, cuts: list[Cut], table: LabelTable) -> Page:
    for cut in cuts:
        low, high = slicer.head_box[:, cut.axis]
        if not low <= cut.level <= high:
            raise InputError(
                f"The slice {'xyz'[cut.axis]}={cut.level:g} misses the image, "
                f"which spans {low:.0f} to {high:.0f} mm."
            )
    cuts = cuts or slicer.spread_cuts()
    panels = slicer.panels(cuts, table)
    if slicer.is_region:
        panels.insert(0, slicer.locator(cuts[0], table))
    return _in_rows(panels, len(panels) if len(panels) < 7 else _PER_ROW)


def _networks(found: LabelMap, anatomy: BrainImage | None) -> Page:
    table, groups = with_distinct_names(found.label_table), []
    if len(table) > _MOST_PANELS:
        raise InputError(
            f"{found.title} has {len(table)} clusters, and a panel for each is limited to "
            f"{_MOST_PANELS}; choose the layout slices or cortex."
        )
    views = (
        views_of(found) if isinstance(found.geometry, Greyordinates) else slicer_of(found, anatomy)
    )
    for label, entry in table.items():
        if isinstance(views, Slicer):
            panels = views.panels(views.fullest_cuts(label), {label: entry})
        else:
            panels = [
                replace(panel, caption="", sides=(panel.caption[0], ""))
                for panel in views.panels({label: entry})
            ]
        groups.append([replace(panels[0], title=shortened(entry[0])), *panels[1:]])
    if len(groups) % 2 and len(groups) > 1:  # blanks keep the last one in its column
        groups.append([Panel(at.size, lambda shape: np.zeros((*shape, 4))) for at in groups[0]])
    return _in_rows([panel for group in groups for panel in group], 2 * len(groups[0]))


def _cortex(found: LabelMap, anatomy: BrainImage | None) -> Page:
    geometry, table = found.geometry, found.label_table
    panels = views_of(found).panels(table)
    rows = _in_rows(panels, 2)
    if isinstance(geometry, Greyordinates) and geometry.in_volume(found.values).any():
        slicer = slicer_of(found, anatomy)
        nuclei = slicer.panels(slicer.spread_cuts()[1:-1], table)
        shrink = sum(panel.size[0] for panel in rows[0]) / sum(panel.size[0] for panel in nuclei)
        rows.append(
            [replace(each, size=(shrink * each.size[0], shrink * each.size[1])) for each in nuclei]
        )
    return rows


def views_of(found: LabelMap) -> CortexViews:
    found = placed_in_template(found)
    geometry = found.geometry
    if geometry.registration and geometry.space.family != "MNI":
        raise InputError(
            f"Views of the cortex need MNI space, and {found.title} was not registered there: "
            f"{geometry.registration.failure}."
        )
    if isinstance(geometry, Greyordinates) and geometry.cortices:
        return CortexViews(found.values, geometry)
    if not isinstance(geometry, Grid) or geometry.space.family != "MNI":
        remedy = "" if geometry.space.family else "give --same-space (in Python, same_space=), or "
        raise InputError(
            f"Views of the cortex need a surface or a volume in MNI space, and {found.title} is "
            f"in {geometry.space}; if it is in MNI space, {remedy}put space-MNI152 in its name."
        )
    return CortexViews(project(found.values, geometry, fsaverage5()), fsaverage5())


def slicer_of(found: LabelMap, anatomy: BrainImage | None) -> Slicer:
    found = placed_in_template(found) if anatomy is None else _placed_on(found, anatomy)
    geometry, labels = found.geometry, found.values
    in_mni = geometry.space.family == "MNI"
    if isinstance(geometry, Greyordinates):
        if geometry.volume is None or not (labels := geometry.in_volume(labels)).any():
            raise InputError(f"{found.title} has no voxels to slice; choose the layout cortex.")
        # fs_LR's subcortex lies in MNI space.
        geometry, in_mni = geometry.volume, geometry.space.name == "fsLR"
    assert isinstance(geometry, Grid)
    if anatomy is None:
        return Slicer(labels, geometry, mni_template() if in_mni else None)
    volume = open_volume(anatomy)
    require_same_space(volume.name, volume.geometry, found.title, geometry)
    slicer = Slicer(labels, geometry, volume)
    low, high = volume.geometry.corners().min(axis=0), volume.geometry.corners().max(axis=0)
    room = volume.geometry.voxel_size.max()
    if ((slicer.points > low - room) & (slicer.points < high + room)).all(axis=1).mean() < 0.25:
        raise InputError(f"{volume.name} mostly misses {found.title}: it lies in another space.")
    return slicer


def _placed_on(found: LabelMap, anatomy: BrainImage) -> LabelMap:
    grid = found.geometry
    if not isinstance(grid, Grid):
        return found
    if (route := grid.route_to(anatomy.geometry)) is not None:
        return placed(found, route, anatomy.geometry.space)
    if grid.registration and not grid.same_as(anatomy.geometry):
        warn_of([f"{found.title} was not registered to {anatomy.name}, and may miss it."])
    return found


def _read_cuts(text: str | None) -> list[Cut]:
    """`z=-10 20 x=4` is two axial slices and a sagittal one."""
    cuts, axis = [], 2
    for word in re.findall(r"[^\s,;]+", re.sub(r"\s*=\s*", "=", text or "")):
        if not (found := re.fullmatch(r"(?:([xyz])=)?([-+]?\d+(?:\.\d+)?)", word.lower())):
            raise InputError(f"Give slices in mm, such as z=-10,20,x=4, and not {word!r}.")
        axis = "xyz".index(found[1]) if found[1] else axis
        cuts.append(Cut(axis, float(found[2])))
    if len(cuts) > _MOST_PANELS:
        raise InputError(f"A figure holds at most {_MOST_PANELS} slices.")
    return cuts


def _in_rows(panels: Sequence[Panel], length: int) -> Page:
    return [list(panels[start : start + length]) for start in range(0, len(panels), length)]
