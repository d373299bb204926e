"""A batch's table, with a row for each map."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ..io.bids import entities
from ..io.tsv import read_tsv, write_tsv
from ..io.writing import write_together
from .tasks import COLUMNS, Outcome

_HEADER = ("file", "participant_id", "status", *COLUMNS, "message")


def write_summary(path: Path, outcomes: Iterable[Outcome]) -> None:
    """Rows of earlier batches stay, for as long as their maps do."""
    rows: dict[str, dict[str, Any]] = {
        row["file"]: row
        for row in (read_tsv(path) if path.exists() else [])
        if (path.parent / row.get("file", "")).is_file()
    }
    for outcome in outcomes:
        name = outcome.output.relative_to(path.parent).as_posix()
        subject = entities(outcome.output.name).get("sub")
        atlas = rows.get(name, {}).get("atlas", "n/a")
        if not subject and atlas != "n/a" and outcome.figures.get("atlas", atlas) != atlas:
            for row in rows.values():
                if row.get("atlas") == atlas:
                    row.update(status="outdated", message="Its group atlas was replaced.")
        rows[name] = {
            "file": name,
            "participant_id": f"sub-{subject}" if subject else "group",
            "status": "failed" if outcome.failed else "done",
            "message": _without_folders(outcome.message) or "n/a",
            "atlas": atlas,  # after a failure, the earlier map is still there
            **outcome.figures,
        }
    table = [[rows[name].get(column) for column in _HEADER] for name in sorted(rows)]
    write_together({path: partial(write_tsv, header=_HEADER, rows=table)})


def _without_folders(message: str) -> str:
    return re.sub(r"(?<![\w*])(?:[A-Za-z]:)?[/\\](?:[^/\\:;,]+[/\\])+", "", message)
