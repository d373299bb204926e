"""Write an inspection's tables and report."""

from __future__ import annotations

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from ..io.image import BrainImage
from ..io.tsv import write_tsv
from ..io.writing import Writer, write_together
from ..progress import Progress
from .report import Findings, render


def export_paths(prefix: Path) -> list[Path]:
    suffixes = "timeseries.tsv", "frames.tsv", "connectivity.tsv", "report.html"
    return [prefix.with_name(f"{prefix.name}_{suffix}") for suffix in suffixes]


def write_findings(
    targets: list[Path], found: Findings, anatomy: BrainImage, progress: Progress
) -> None:
    page = render(found, anatomy, progress)
    # Columns must differ, so a name that repeats gains its label.
    uses = Counter(each.name for each in found.clusters)
    names = [each.name + f" ({each.label})" * (uses[each.name] > 1) for each in found.clusters]
    matrix = zip(names, found.connectivity.astype(np.float32), strict=True)
    frames = [(run.name, frame) for run in found.runs for frame in run.kept]
    writers: list[Writer] = [
        partial(write_tsv, header=names, rows=found.time_series.astype(np.float32)),
        partial(write_tsv, header=["run", "frame"], rows=frames),
        partial(write_tsv, header=["name", *names], rows=([name, *row] for name, row in matrix)),
        lambda path: path.write_text(page, encoding="utf-8"),
    ]
    progress("Writing the report", 1)
    write_together(dict(zip(targets, writers, strict=True)))
