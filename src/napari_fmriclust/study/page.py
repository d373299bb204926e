"""One self-contained HTML page about a study."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files

import numpy as np
from matplotlib.figure import Figure

from ..errors import InputError
from ..figures import plots
from ..figures.layouts import draw_map, in_steps
from ..figures.names import shortened
from ..figures.options import FigureSettings
from ..figures.report import filled, png
from ..figures.thumbnails import HEIGHT
from ..io.label_tables import with_distinct_names
from ..results.labelmap import Cluster
from . import checks
from .checks import WORSE, connections, shares
from .gathering import Analysis
from .methods import labels_sentence, methods_of
from .participants import Participants
from .tables import QUALITY

_SETTINGS = FigureSettings(dpi=130)
_MOST_SIZES, _MOST_PERSONAL_COLUMNS = 40, 6


def render(analyses: Sequence[Analysis], participants: Participants) -> str:
    script = files(__package__).joinpath("sorting.js").read_text(encoding="utf-8")
    return filled(
        "study/page.html",
        parts=[(each, _pictures(each), _columns(each), *methods_of(each)) for each in analyses],
        participants=participants,
        personal=[*participants.descriptions][:_MOST_PERSONAL_COLUMNS],
        about=QUALITY,
        checks=checks,
        labels_sentence=labels_sentence,
        thumbnail_height=HEIGHT,
        script=script,
        script_digest=hashlib.sha256(script.encode()).digest(),
    )


def _columns(analysis: Analysis) -> list[str]:
    qualities = [person.quality for person in analysis.people]
    return [name for name in WORSE if any(each.get(name) is not None for each in qualities)]


def _pictures(analysis: Analysis) -> dict[str, bytes]:
    pictures = {}
    if overview := analysis.overview:
        variability = in_steps(analysis.tally.variability(), overview.geometry)
        for name, found in ("group", overview), ("variability", variability):
            # Nothing to draw, as where all people agree, or a surface has lost its meshes.
            with suppress(InputError):
                pictures[name] = draw_map(found, None, _SETTINGS)
    table = with_distinct_names(dict(sorted(analysis.table.items())))
    clusters = [Cluster(label, *entry, 0, (0, 0, 0)) for label, entry in table.items()]
    if clusters and analysis.described:
        pictures["sizes"] = png((5, 4), _draw_sizes, shares(analysis), clusters)
        if (matrix := _mean_connectivity(analysis)) is not None:
            pictures["connectivity"] = png((5, 4), plots.draw_connectivity, matrix, clusters)
    return pictures


def _mean_connectivity(analysis: Analysis) -> np.ndarray | None:
    """By way of Fisher's z."""
    pairs, table = connections(analysis)
    if not np.isfinite(table).any():
        return None
    matrix = np.full((len(analysis.table),) * 2, np.nan)
    with warnings.catch_warnings(action="ignore"):  # of a pair that no one has
        mean = np.tanh(np.nanmean(np.arctanh(table.clip(-0.9999, 0.9999)), axis=0))
    matrix[*pairs.T] = matrix[*pairs.T[::-1]] = mean
    return matrix


def _draw_sizes(figure: Figure, table: np.ndarray, clusters: Sequence[Cluster]) -> None:
    """A dot for each person, and a bar at the median."""
    axes, shown = figure.subplots(), clusters[:_MOST_SIZES]
    offsets = np.random.default_rng(0).uniform(-0.25, 0.25, len(table))
    size = float(np.clip(600 / len(table), 2, 16))
    for row, (cluster, column) in enumerate(zip(shown, 100 * table.T, strict=False)):
        axes.scatter(column, row + offsets, size, cluster.color, edgecolors="#444", linewidths=0.2)
        if np.isfinite(column).any():
            axes.vlines(np.nanmedian(column), row - 0.4, row + 0.4, "black", linewidth=1)
    axes.set_yticks(range(len(shown)), [shortened(cluster.name, 24) for cluster in shown])
    axes.set(xlim=(0, None), ylim=(len(shown) - 0.5, -0.5), xlabel="% of the labelled items")
    if len(shown) < len(clusters):
        axes.set_title(f"The first {len(shown)} of {len(clusters)}")
