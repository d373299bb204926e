"""A batch's table, with a row for each map."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

from ..io.bids import entities
from ..io.tsv import read_tsv, write_tsv
from ..io.writing import locked, write_together
from ..results.side_files import beside
from .outcome import COLUMNS, Outcome

_HEADER = ("file", "participant_id", "status", *COLUMNS, "message")
_Row = dict[str, float | str | None]


def read_summary(path: Path) -> dict[str, _Row]:
    """By file. Columns that the user added keep their spelling."""
    rows: list[_Row] = [
        {key.lower() if key.lower() in _HEADER else key: cell for key, cell in row.items() if key}
        for row in (read_tsv(path, "file") if path.exists() else [])
    ]
    return {str(row["file"]): row for row in rows}


def write_summary(path: Path, outcomes: Iterable[Outcome], only: Collection[str] = ()) -> None:
    """Rows of other batches stay for as long as their maps do.

    A batch for `only` some participants, as in a job array, also keeps the others' failures.
    """
    with locked(path.parent, "summary"):
        earlier = read_summary(path)
        rows = {
            name: row
            for name, row in earlier.items()
            if (name and beside(path.parent / name, ".json").exists())
            or (
                only
                and row.get("status") == "failed"
                and entities(Path(name).name).get("sub") not in only
            )
        }
        for outcome in outcomes:
            name = outcome.output.relative_to(path.parent).as_posix()
            rows[name] = _row(name, outcome, earlier.get(name, {}))
            _mark_outdated(rows, earlier.get(name, {}), rows[name])
        header = list(dict.fromkeys([*_HEADER, *(key for row in rows.values() for key in row)]))
        table = [[rows[name].get(column) for column in header] for name in sorted(rows)]
        write_together({path: partial(write_tsv, header=header, rows=table)})


def _row(name: str, outcome: Outcome, earlier: _Row) -> _Row:
    subject = entities(outcome.output.name).get("sub")
    return {
        **{key: cell for key, cell in earlier.items() if key not in _HEADER},
        "file": name,
        "participant_id": f"sub-{subject}" if subject else "group",
        "status": "failed" if outcome.failed else "done",
        "message": _without_folders(outcome.message) or None,
        "atlas": earlier.get("atlas"),  # after a failure, the earlier map is still there
        **outcome.cells,
    }


def _mark_outdated(rows: dict[str, _Row], earlier: _Row, present: _Row) -> None:
    replaced = earlier.get("atlas", "n/a")
    if present["participant_id"] == "group" and replaced not in ("n/a", present["atlas"]):
        for row in rows.values():
            if row.get("atlas") == replaced:
                row.update(status="outdated", message="Its group atlas was replaced.")


def _without_folders(message: str) -> str:
    return re.sub(r"(?<![\w*])(?:[A-Za-z]:)?[/\\](?:[^/\\:;,]+[/\\])+", "", message)
