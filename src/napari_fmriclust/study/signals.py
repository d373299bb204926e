"""All that a study needs of a person's runs, saved beside their map."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.text import read_json
from ..io.tsv import write_tsv
from ..parallel import one_blas_thread
from ..results.labelmap import LabelMap
from ..results.side_files import beside
from ..signals.series import Series
from .publishing import publishing

_TABLE, _SIDECAR = "_timeseries.tsv", "_timeseries.json"


@one_blas_thread()
def save_signals(result: LabelMap, output: Path, read: Callable[[], Series]) -> None:
    """Save the time series of the map at `output`. `read` is called only if they are out of date.

    It gives the person's cleaned series, which may have more items than the map labels.
    """
    names = list(result.distinct_names.values())
    if (sidecar := _sidecar(result, output)) and sidecar.get("Names") == names:
        return
    from ..results.scores import ClusterSums

    series, numbers = replace(read(), targets=None), result.numbers
    own = series.domain.gather(result.values)
    labels = np.where(own > 0, np.searchsorted(numbers, own), -1).astype(np.int32)
    sums = ClusterSums(series, labels, len(numbers))
    content = {
        "Description": "Each cluster's mean cleaned signal in the data's own units. The rows are "
        "the kept frames of the runs in turn, and the columns are those of Labels.",
        "Labels": numbers,
        "Names": names,
        "Runs": [{"Name": run.name, "Frames": run.kept.tolist()} for run in series.reports],
        "WithinCorrelation": [None if np.isnan(r) else r for r in sums.homogeneities().tolist()],
        "Map": _stamp(result),
    }
    with publishing(beside(output, _SIDECAR), content) as scratch:
        table = scratch / beside(output, _TABLE).name
        write_tsv(table, names, sums.time_series().astype(np.float32))


def saved_connectivity(result: LabelMap, output: Path) -> np.ndarray | None:
    """Correlations of the clusters' series, with each one's own mean correlation on the diagonal.

    None if the series are missing, or are those of other labels.
    """
    import pandas as pd

    from ..results.scores import standardized

    if sidecar := _sidecar(result, output):
        with suppress(ValueError, KeyError):  # no longer the table that was written
            courses = pd.read_csv(beside(output, _TABLE), sep="\t").to_numpy(float)
            if courses.shape[1] == len(result.numbers):
                unit = standardized(courses)
                matrix = (unit.T @ unit).clip(-1, 1)
                np.fill_diagonal(matrix, np.array(sidecar["WithinCorrelation"], float))
                return matrix
    return None


def _sidecar(result: LabelMap, output: Path) -> dict | None:
    with suppress(InputError):
        content = read_json(beside(output, _SIDECAR))
        if content.get("Map") == _stamp(result) and beside(output, _TABLE).is_file():
            return content
    return None


def _stamp(result: LabelMap) -> str:
    record = result.record
    runs = [(run.fingerprint, run.censored, run.degrees_of_freedom) for run in record.runs]
    facts = json.dumps([result.checksum, record.settings, runs], sort_keys=True)
    return hashlib.sha256(facts.encode()).hexdigest()
