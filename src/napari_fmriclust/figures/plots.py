"""Plots that the inspector and the report share. Each draws on a matplotlib figure."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from ..analysis.sweep import Sweep
from ..results.labelmap import Cluster

_MOST_TICKS = 10
# matplotlib's settings are global, and a report is drawn in another thread than the inspector.
DRAWING = threading.RLock()


@contextmanager
def styled(background: str = "white", text: str = "#222222") -> Iterator[None]:
    """Draw in a theme. Names are users' text, so none is read as mathematics."""
    inked = "text.color axes.labelcolor axes.edgecolor xtick.color ytick.color"
    settings: Any = {
        **dict.fromkeys(inked.split(), text),
        **dict.fromkeys(["figure.facecolor", "axes.facecolor", "savefig.facecolor"], background),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 9,
        "font.size": 8,
        "legend.frameon": False,
        "text.parse_math": False,
    }
    with DRAWING, rc_context(settings):
        yield


def draw_time_course(figure: Figure, course: np.ndarray, cluster: Cluster) -> None:
    axes = figure.subplots()
    axes.plot(course, color=cluster.color, linewidth=1)
    axes.set(xlabel="kept frame", ylabel="mean signal", title=cluster.name[:50])
    axes.margins(x=0)


def draw_time_courses(figure: Figure, courses: np.ndarray, clusters: Sequence[Cluster]) -> None:
    axes = figure.subplots()
    for row, (course, cluster) in enumerate(zip(courses.T, clusters, strict=True)):
        axes.plot(course / (5 * course.std() or 1) - row, color=cluster.color, linewidth=0.9)
    axes.set_yticks(-np.arange(len(clusters)), [cluster.name[:24] for cluster in clusters])
    axes.set_xlabel("kept frame")
    axes.margins(x=0)


def draw_connectivity(figure: Figure, matrix: np.ndarray, clusters: Sequence[Cluster]) -> None:
    axes, count = figure.subplots(), len(clusters)
    image = axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    colors = to_rgba_array([cluster.color for cluster in clusters])
    edge, far = -0.5 - 0.06 * count, count - 0.5
    axes.imshow(colors[:, None], extent=(edge, -0.5, far, -0.5), interpolation="nearest")
    axes.imshow(colors[None], extent=(-0.5, far, -0.5, edge), interpolation="nearest")
    ticks = range(0, count, -(-count // _MOST_TICKS))
    numbers = [str(clusters[tick].label) for tick in ticks]
    axes.set(xlim=(edge, far), ylim=(far, edge), yticks=ticks, yticklabels=numbers, xticks=[])
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="correlation", ticks=[-1, 0, 1])


def draw_sweep(figure: Figure, sweep: Sweep) -> Axes:
    axes = figure.subplots()
    fit = axes.twinx()
    for each, values, name, color in (
        (axes, sweep.reliability, "split-half ARI", "#2f9be1"),
        (fit, sweep.fit, "held-out homogeneity", "#f08a24"),
    ):
        each.plot(sweep.counts, values, ".-", color=color)
        each.set_ylabel(name, color=color)
    axes.axvline(sweep.suggested, linestyle=":", color="gray")
    axes.set(xlabel="clusters", title=f"Suggested: {sweep.suggested}", ylim=(None, 1))
    fit.spines["right"].set_visible(True)
    return axes
