"""One self-contained HTML page about a map."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import jinja2
import numpy as np
from matplotlib.figure import Figure

from ..analysis.measuring import MeasuredMap
from ..analysis.quality import Quality
from ..analysis.sweep import Sweep
from ..io.image import BrainImage
from ..io.volume import Volume
from ..progress import Progress, renamed
from ..results.prose import cleaning_sentences, methods_paragraph
from . import plots
from .layouts import draw_map
from .options import FigureSettings

_MOST_COURSES = 20
_DPI = 130


@dataclass(frozen=True)
class Findings:
    measured: MeasuredMap
    quality: Quality | None
    sweep: Sweep | None


def png(size: tuple[float, float], draw: Callable[..., object], *arguments: object) -> bytes:
    with plots.styled():
        figure, buffer = Figure(size, dpi=_DPI, layout="constrained"), io.BytesIO()
        draw(figure, *arguments)
        figure.savefig(buffer, format="png", facecolor=figure.get_facecolor())
    return buffer.getvalue()


def render(found: Findings, anatomy: BrainImage | None, progress: Progress) -> str:
    measured = found.measured
    shown = measured.clusters[:_MOST_COURSES]
    courses, matrix = measured.time_series[:, : len(shown)], measured.connectivity
    drawings: dict[str, Callable[[], bytes]] = {
        "map": partial(_draw_map, measured, anatomy, progress),
        "courses": partial(png, (5.8, 3.6), plots.draw_time_courses, courses, shown),
        "connectivity": partial(
            png, (4.6, 3.6), plots.draw_connectivity, matrix, measured.clusters
        ),
    }
    if found.sweep:
        drawings["sweep"] = partial(png, (6, 2.8), plots.draw_sweep, found.sweep)
    pictures: dict[str, str] = {}
    for name, draw in drawings.items():
        progress("Drawing the report", len(pictures) / len(drawings))
        pictures[name] = base64.b64encode(draw()).decode()
    methods, references = methods_paragraph(measured.parcellation)
    cleaning, cited = cleaning_sentences(measured.settings, measured.series.reports)
    loader = jinja2.PackageLoader("napari_fmriclust", "figures")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["figure"] = lambda value: "n/a" if np.isnan(value) else f"{value:.3f}"
    environment.filters["percent"] = lambda value: "n/a" if np.isnan(value) else f"{value:.0%}"
    return environment.get_template("report.html").render(
        found=found,
        measured=measured,
        runs=measured.series.reports,
        pictures=pictures,
        shown=len(shown),
        methods=methods,
        cleaning=None if cleaning in methods else cleaning,
        references=sorted({*references, *cited}),
    )


def _draw_map(measured: MeasuredMap, anatomy: BrainImage | None, progress: Progress) -> bytes:
    """With no anatomy, an MNI map lies over the template, and another volume over its run."""
    parcellation, run = measured.parcellation, measured.inputs.runs[0]
    if not isinstance(run, Volume):
        if parcellation.geometry.same_as(run.geometry):  # whose mesh is known
            parcellation = replace(parcellation, geometry=run.geometry)
    elif anatomy is None and parcellation.geometry.space.family != "MNI":
        anatomy = run
    settings = FigureSettings.checked(dpi=_DPI * 3 // 2)
    return draw_map(parcellation, anatomy, settings, "png", renamed(progress, "Drawing the report"))
