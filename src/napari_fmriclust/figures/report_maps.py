"""The report's pictures of the brain."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from scipy import ndimage

from ..analysis.measuring import MeasuredMap
from ..geometry.greyordinates import Greyordinates
from ..geometry.grid import Grid
from ..io.image import BrainImage
from ..io.reading import open_volume
from ..io.templates import mni_template
from ..io.volume import Volume
from ..preprocess.heads import FINEST_MM, glance_at
from ..progress import Progress
from ..results.labelmap import LabelMap
from ..results.moving import ANATOMY, TEMPLATE, alignments
from ..signals.masks.masking import automatic_mask
from .layouts import draw_map, slicer_of, views_of
from .names import shortened
from .options import FigureSettings
from .page import Page, Panel, compose
from .planes import Cut, Slicer

_SETTINGS = FigureSettings(dpi=180)
_STEPS = 4  # of colour, on each side of zero
_OUTLINES = {1: ("Edge of the run's brain", "#ff3b30"), 2: ("Its brightest tenth", "#00d5ff")}
# Along x, y and z, as shares of the brain. The middle ones cross the ventricles.
_CUTS = (0, 0.45), (1, 0.5), (2, 0.4), (2, 0.62)


def draw_clusters(measured: MeasuredMap, anatomy: BrainImage | None, progress: Progress) -> bytes:
    parcellation, run = measured.parcellation, measured.inputs.runs[0]
    if not isinstance(run, Volume) and parcellation.geometry.same_as(run.geometry):
        parcellation = replace(parcellation, geometry=run.geometry)  # whose mesh is known
    return draw_map(parcellation, background_of(measured, anatomy), _SETTINGS, "png", progress)


def draw_connectivity_maps(
    measured: MeasuredMap, maps: np.ndarray, anatomy: BrainImage | None, progress: Progress
) -> bytes:
    """A row of views for each of the first clusters, on one scale of colours."""
    geometry, brain = measured.series.geometry, maps.any(axis=0)
    if isinstance(geometry, Grid) and geometry.same_as(measured.parcellation.geometry):
        geometry = measured.parcellation.geometry  # with its T1
    # A region's own items would set the scale, and leave the rest of the brain blank.
    others = brain & (measured.on_run == 0)
    scaled = maps[:, others if 2 * others.sum() > brain.sum() else brain]
    step = max(round(float(np.percentile(np.abs(scaled), 99.5)) / (_STEPS + 1), 2), 0.01)
    table = _scale(step)
    rows: Page = []
    background = background_of(measured, anatomy)
    for cluster, values in zip(measured.clusters, maps, strict=False):
        levels = np.trunc(values / step).clip(-_STEPS, _STEPS).astype(np.int32)
        shown = LabelMap(np.where(brain, levels + _STEPS + 1, 0), geometry)
        if isinstance(geometry, Greyordinates):
            panels = views_of(shown).panels(table)
        else:
            slicer = slicer_of(shown, background)
            panels = slicer.panels(slicer.spread_cuts()[1:], table)
        rows.append([replace(panels[0], title=shortened(cluster.name)), *panels[1:]])
    return compose(rows, table, _SETTINGS, progress)


def draw_outlines(
    measured: MeasuredMap, anatomy: BrainImage | None, progress: Progress
) -> bytes | None:
    """A row of slices for each image that the run was registered to, if there is any."""
    run, parcellation = measured.inputs.runs[0], measured.parcellation
    if not (isinstance(run, Volume) and run.geometry.same_as(parcellation.geometry)):
        return None
    fits, shown = alignments(parcellation), []
    if anatomy and ANATOMY in fits and anatomy.geometry.same_as(Grid.of(fits[ANATOMY].target)):
        shown.append((fits[ANATOMY], open_volume(anatomy)))
    if TEMPLATE in fits:
        shown.append((fits[TEMPLATE], mni_template()))
    if not shown or not (head := glance_at(run, FINEST_MM)):
        return None
    levels = head.bare.blurred(1.5).values
    inner = ndimage.binary_erosion(head.brain)
    fields = head.brain - 0.5, np.where(inner, levels, 0) - np.percentile(levels[inner], 90)
    rows = []
    for fit, target in shown:
        grid = head.grid.moved(np.array(fit.matrix))
        slicer = Slicer(grid.from_array(head.brain.astype(np.uint8)), grid, target)
        cuts = [Cut(axis, float(np.quantile(slicer.points[:, axis], at))) for axis, at in _CUTS]
        row = [
            replace(panel, render=partial(_outlined, panel, slicer, cut, fields))
            for cut, panel in zip(cuts, slicer.panels(cuts, {}), strict=True)
        ]
        rows.append([replace(row[0], title=fit.name), *row[1:]])
    return compose(rows, _OUTLINES, _SETTINGS, progress)


def _outlined(
    panel: Panel, slicer: Slicer, cut: Cut, fields: tuple[np.ndarray, ...], pixels: tuple[int, int]
) -> np.ndarray:
    picture, grid = panel.render(pixels), slicer.grid
    for field, (_, color) in zip(fields, _OUTLINES.values(), strict=True):
        values = grid.from_array(field.astype(np.float32))
        inside = slicer.sampled(values, grid, cut, slicer.box, pixels, linear=True) > 0
        picture[inside & ~ndimage.binary_erosion(inside, iterations=2)] = to_rgb(color)
    return picture


def _scale(step: float) -> dict[int, tuple[str, str]]:
    """Each level of correlation as a label, with its text and colour. The weakest is left clear."""
    table = {}
    for level in range(1, _STEPS + 1):
        share = (level - 1) / (_STEPS - 1)
        warm, cold = colormaps["autumn"](share), colormaps["winter"](0.9 * share)
        table[_STEPS + 1 + level] = f"r > {level * step:.2f}", to_hex(warm)
        table[_STEPS + 1 - level] = f"r < \N{MINUS SIGN}{level * step:.2f}", to_hex(cold)
    return dict(sorted(table.items()))


def background_of(measured: MeasuredMap, anatomy: BrainImage | None) -> BrainImage | None:
    """With no anatomy, a map lies over the template if it can, and else over its run."""
    run = measured.inputs.runs[0]
    in_mni = measured.parcellation.geometry.space.family == "MNI"
    in_mni |= TEMPLATE in alignments(measured.parcellation)
    if anatomy or in_mni or not isinstance(run, Volume):
        return anatomy
    first = run.frame()
    if np.count_nonzero(first < 0) < np.count_nonzero(first > 0) / 2:
        return run
    # A frame with its mean removed shows only noise, so the brain's outline stands in.
    outline = run.geometry.to_array(automatic_mask(run).astype(np.uint8))
    return open_volume(run.geometry.image(outline))
