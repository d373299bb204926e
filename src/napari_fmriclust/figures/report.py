"""One self-contained HTML page about a map."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from dataclasses import replace

import jinja2
import numpy as np
from matplotlib.figure import Figure

from ..analysis.findings import Findings
from ..io.image import BrainImage
from ..progress import Progress, renamed
from ..results.prose import cleaning_sentences, methods_paragraph
from . import plots
from .report_maps import draw_clusters, draw_connectivity_maps, draw_outlines

_MOST_COURSES, _MOST_MAPS = 20, 12
_DPI = 130


def png(size: tuple[float, float], draw: Callable[..., object], *arguments: object) -> bytes:
    with plots.styled():
        figure, buffer = Figure(size, dpi=_DPI, layout="constrained"), io.BytesIO()
        draw(figure, *arguments)
        figure.savefig(buffer, format="png", facecolor=figure.get_facecolor())
    return buffer.getvalue()


def filled(template: str, **values: object) -> str:
    loader = jinja2.PackageLoader("napari_fmriclust", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["base64"] = lambda content: base64.b64encode(content).decode()
    pages.filters["figure"] = lambda value: "n/a" if np.isnan(value) else f"{value:.3f}"
    pages.filters["percent"] = lambda value: "n/a" if np.isnan(value) else f"{value:.0%}"
    return pages.get_template(template).render(values)


def render(
    found: Findings, maps: np.ndarray | None, anatomy: BrainImage | None, progress: Progress
) -> str:
    measured, progress = found.measured, renamed(progress, "Drawing the report")
    names = measured.parcellation.distinct_names
    drawn = measured.renamed(replace(measured.parcellation, names=names))
    clusters, shown = drawn.clusters, drawn.clusters[:_MOST_COURSES]
    courses, matrix = measured.time_series[:, : len(shown)], measured.connectivity

    def plot(size: tuple[float, float], draw: Callable[..., object], *arguments: object) -> bytes:
        progress("Drawing the report", 0.5)
        return png(size, draw, *arguments)

    pictures = {
        "map": draw_clusters(drawn, anatomy, progress),
        "outlines": draw_outlines(measured, anatomy, progress),
        "courses": plot((5.8, 3.6), plots.draw_time_courses, courses, shown),
        "connectivity": plot((4.6, 3.6), plots.draw_connectivity, matrix, measured.clusters),
    }
    if found.sweep:
        pictures["sweep"] = plot((6, 2.8), plots.draw_sweep, found.sweep)
    if found.comparison and len(found.comparison.overlap.columns) > 1:
        pictures["overlap"] = plot((5.5, 4), plots.draw_overlap, found.comparison)
    if prints := found.fingerprints:
        pictures["fingerprints"] = plot((7, 3.4), plots.draw_fingerprints, prints, clusters)
    if maps is not None:
        pictures["maps"] = draw_connectivity_maps(drawn, maps[:_MOST_MAPS], anatomy, progress)
    methods, references = methods_paragraph(measured.parcellation)
    cleaning = cleaning_sentences(measured.settings, measured.series.reports)
    return filled(
        "figures/report.html",
        found=found,
        measured=measured,
        runs=measured.series.reports,
        pictures=pictures,
        shown=len(shown),
        in_mni=measured.parcellation.mni_centres(),
        most_maps=_MOST_MAPS,
        methods=methods,
        cleaning=None if cleaning in methods else cleaning,
        references=sorted(set(references)),
    )
