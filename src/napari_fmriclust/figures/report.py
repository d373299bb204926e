"""One self-contained HTML page about a map."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jinja2
import numpy as np
from matplotlib.figure import Figure

from ..analysis.quality import Quality
from ..analysis.sweep import Sweep
from ..io.image import BrainImage
from ..progress import Progress
from ..results.labelmap import Cluster
from ..results.parcellation import Parcellation
from ..results.prose import cleaning_sentences, methods_paragraph
from ..settings import Settings
from ..signals.series import RunReport
from . import plots
from .slices import draw_slices

_MOST_COURSES = 20


@dataclass(frozen=True)
class Findings:
    parcellation: Parcellation
    clusters: list[Cluster]
    homogeneity: np.ndarray
    time_series: np.ndarray
    connectivity: np.ndarray
    runs: Sequence[RunReport]
    settings: Settings
    quality: Quality | None
    sweep: Sweep | None


def png(size: tuple[float, float], draw: Callable[..., object], *arguments: object) -> bytes:
    with plots.styled():
        figure, buffer = Figure(size, dpi=130, layout="constrained"), io.BytesIO()
        draw(figure, *arguments)
        figure.savefig(buffer, format="png", facecolor=figure.get_facecolor())
    return buffer.getvalue()


def render(found: Findings, anatomy: BrainImage, progress: Progress) -> str:
    shown = found.clusters[:_MOST_COURSES]
    courses = found.time_series[:, : len(shown)]
    drawings: dict[str, tuple] = {
        "slices": ((10, 5.2), draw_slices, found.parcellation, anatomy),
        "courses": ((5.8, 3.6), plots.draw_time_courses, courses, shown),
        "connectivity": ((4.2, 3.6), plots.draw_connectivity, found.connectivity, found.clusters),
    }
    if found.sweep:
        drawings["sweep"] = (6, 2.8), plots.draw_sweep, found.sweep
    pictures: dict[str, str] = {}
    for name, drawing in drawings.items():
        progress("Drawing the report", len(pictures) / len(drawings))
        pictures[name] = base64.b64encode(png(*drawing)).decode()
    methods, references = methods_paragraph(found.parcellation)
    cleaning, cited = cleaning_sentences(found.settings, found.runs)
    loader = jinja2.PackageLoader("napari_fmriclust", "figures")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["figure"] = lambda value: "n/a" if np.isnan(value) else f"{value:.3f}"
    return environment.get_template("report.html").render(
        found=found,
        pictures=pictures,
        shown=len(shown),
        methods=methods,
        cleaning=None if cleaning in methods else cleaning,
        references=sorted({*references, *cited}),
    )
