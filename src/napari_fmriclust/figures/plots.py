"""Plots that the inspector and the report share. Each draws on a matplotlib figure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from ..analysis.comparison import Comparison
from ..analysis.fingerprints import Fingerprints
from ..analysis.naming import group_by_network
from ..analysis.sweep import Sweep
from ..results.labelmap import Cluster
from .names import shortened
from .page import DRAWING

_ROOMY_INCHES = 3
_MOST_TICKS, _MOST_BARS = 20, 6
# More cells than a screen has pixels would only slow the drawing.
_MOST_CELLS = 500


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
    axes.set(xlabel="kept frame", ylabel="mean signal", title=shortened(cluster.name, 50))
    axes.margins(x=0)


def draw_time_courses(figure: Figure, courses: np.ndarray, clusters: Sequence[Cluster]) -> None:
    axes = figure.subplots()
    for row, (course, cluster) in enumerate(zip(courses.T, clusters, strict=True)):
        axes.plot(course / (5 * course.std() or 1) - row, color=cluster.color, linewidth=0.9)
    axes.set_yticks(-np.arange(len(clusters)), [shortened(each.name, 40) for each in clusters])
    axes.set_xlabel("kept frame")
    axes.margins(x=0)


def draw_connectivity(figure: Figure, matrix: np.ndarray, clusters: Sequence[Cluster]) -> None:
    """Ordered by the networks that the names state, or else with alike clusters together."""
    axes, count = figure.subplots(), len(clusters)
    groups = group_by_network(matrix, [cluster.name for cluster in clusters])
    order = np.concatenate(list(groups.values()))
    shown = order[:: -(-count // _MOST_CELLS)]
    edge, far = -0.5 - 0.06 * count, count - 0.5
    image = axes.imshow(
        matrix[np.ix_(shown, shown)],
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        extent=(-0.5, far, far, -0.5),
        interpolation="nearest",
    )
    colors = to_rgba_array([clusters[row].color for row in shown])
    axes.imshow(colors[:, None], extent=(edge, -0.5, far, -0.5), interpolation="nearest")
    axes.imshow(colors[None], extent=(-0.5, far, -0.5, edge), interpolation="nearest")
    if "" in groups or len(groups) > _MOST_TICKS:
        ticks = _some(count)
        axes.set_yticks(ticks, [str(clusters[order[tick]].label) for tick in ticks])
    else:
        sizes = np.array([len(rows) for rows in groups.values()])
        ends = sizes.cumsum() - 0.5
        axes.set_yticks(ends - sizes / 2, [shortened(name, 18) for name in groups])
        for lines in axes.hlines, axes.vlines:
            lines(ends[:-1], edge, far, colors="black", linewidth=0.5)
    axes.set(xlim=(edge, far), ylim=(far, edge), xticks=[])
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="correlation", ticks=[-1, 0, 1])


def draw_overlap(figure: Figure, comparison: Comparison) -> None:
    """The share of each cluster in each of the other map's, with the matches on the diagonal."""
    axes, overlap = figure.subplots(), comparison.overlap
    shares = overlap.counts / overlap.counts.sum(axis=1, keepdims=True)
    order = np.argsort(shares.argmax(axis=1), kind="stable")
    image = axes.imshow(
        shares[order], cmap="viridis", vmin=0, vmax=1, aspect="auto", interpolation="nearest"
    )
    for axis, source, labels in (
        (axes.yaxis, comparison.first, overlap.rows[order]),
        (axes.xaxis, comparison.second, overlap.columns),
    ):
        ticks = _some(len(labels))
        names = [f"{at} {shortened(source.names.get(at, ''), 16)}" for at in labels[ticks]]
        axis.set_ticks(ticks, list(map(str.strip, names)))
        if figure.get_figheight() > _ROOMY_INCHES:
            axis.set_label_text(shortened(source.title, 24))
    for tick in axes.get_xticklabels():
        tick.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
    figure.colorbar(image, label="share of the row", ticks=[0, 1], pad=0.01)


def draw_fingerprints(
    figure: Figure, fingerprints: Fingerprints, clusters: Sequence[Cluster]
) -> None:
    """Bars for a few clusters, and a matrix for many. `clusters` may be some of the map's."""
    axes, networks = figure.subplots(), fingerprints.networks
    values = fingerprints.values[
        np.searchsorted(fingerprints.labels, [at.label for at in clusters])
    ]
    if len(clusters) <= _MOST_BARS and len(networks) <= _MOST_TICKS:
        width = 0.8 / len(clusters)
        for place, (row, cluster) in enumerate(zip(values, clusters, strict=True)):
            starts = np.arange(len(networks)) - 0.4 + place * width
            axes.bar(starts, row, width, align="edge", color=cluster.color)
        names = [shortened(cluster.name, 24) for cluster in clusters]
        figure.legend(
            [bars[0] for bars in axes.containers], names, loc="outside upper center", ncols=3
        )
        axes.axhline(0, color="gray", linewidth=0.6)
        axes.set_ylabel("mean correlation")
    else:
        limit = np.nan_to_num(np.abs(values)).max() or 1
        image = axes.imshow(
            values, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
        )
        rows = _some(len(clusters))
        axes.set_yticks(rows, [shortened(clusters[row].name, 24) for row in rows])
        figure.colorbar(image, label="mean correlation")
    ticks = _some(len(networks))
    axes.set_xticks(ticks, [shortened(networks[at], 20) for at in ticks], rotation=35, ha="right")


def _some(count: int) -> np.ndarray:
    return np.arange(0, count, 1 if count <= _MOST_TICKS else -(-count // 10))


def draw_sweep(figure: Figure, sweep: Sweep) -> None:
    axes = figure.subplots()
    fit = axes.twinx()
    for each, values, name, color in (
        (axes, sweep.reliability, "split-half ARI", "#2f9be1"),
        (fit, sweep.fit, "held-out homogeneity", "#f08a24"),
    ):
        each.plot(sweep.counts, values, ".-", color=color)
        each.set_ylabel(name, color=color)
    axes.plot(sweep.counts, sweep.noise_reliability, ".--", color="gray")
    beside_label = "axes fraction", axes.xaxis.label  # where no curve can cross it
    axes.annotate("- - noise's ARI", (0, 0), xycoords=beside_label, va="bottom", color="gray")
    if sweep.suggested:
        axes.axvline(sweep.suggested, linestyle=":", color="gray")
    axes.set(xlabel="clusters", title=sweep.headline, ylim=(None, 1.02))
    axes.locator_params(axis="x", integer=True)
    fit.spines["right"].set_visible(True)
