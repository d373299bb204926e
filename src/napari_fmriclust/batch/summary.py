"""A batch's table, with a row for each map. Whatever users add to it stays where it is."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path

from ..geometry.greyordinates import SIDE_NAMES
from ..io.bids import entities
from ..io.hemispheres import hemisphere_path, pair_path, side_of
from ..io.tsv import Row, read_tsv, write_tsv
from ..io.writing import locked, write_together
from ..pipeline.discovery import person_of
from ..results.side_files import beside
from ..study.source import without_folders
from .outcome import COLUMNS, Outcome

_HEADER = ("file", "participant_id", "status", *COLUMNS, "message")
_STATUSES = "done", "failed", "outdated", "absent"
Line = Row | str  # or a comment


def read_summary(path: Path) -> tuple[list[str], list[str], list[Line]]:
    """The comments above the header, the header with all our columns, and the lines below."""
    above, titles, lines = read_tsv(path, "file") if path.exists() else ([], [], [])
    # A `Status` is the user's own column, unless they have put the whole header in capitals.
    recased = "file" not in titles
    header = [
        title.lower() if recased and title.lower() in {*_HEADER} - {*titles} else title
        for title in titles
    ]
    lines = [
        line if isinstance(line, str) else dict(zip(header, line.values(), strict=True))
        for line in lines
    ]
    return above, [*header, *(title for title in _HEADER if title not in header)], lines


def write_summary(path: Path, outcomes: Iterable[Outcome], only: Collection[str] = ()) -> None:
    """Rows of other batches stay for as long as their maps do, or a user's notes in them.

    A batch for `only` some participants, as in a job array, also keeps the others' failures.
    """
    with locked(path.parent, "summary"):
        above, header, lines = read_summary(path)
        for name, row in _by_file(lines).items():
            row["file"] = _listed(path.parent, name)
        rows = _by_file(lines)
        made = {
            _listed(path.parent, each.output.relative_to(path.parent).as_posix()): each
            for each in outcomes
        }
        for name in rows.keys() - made.keys():
            if _is_absent(path.parent / name, rows[name], only):
                _retire(rows[name], lines)
        for name, outcome in made.items():
            if name not in rows:
                rows[name] = {"file": name, "status": "absent"}
                _insert(rows[name], lines)
            earlier = dict(rows[name])
            rows[name].update(_cells(outcome, earlier))
            _mark_outdated(rows.values(), earlier, rows[name])
        table = [line if isinstance(line, str) else [*map(line.get, header)] for line in lines]
        write_together({path: partial(write_tsv, header=None, rows=[*above, header, *table])})


def _by_file(lines: list[Line]) -> dict[str, Row]:
    """The first row of each map. Any other row is the user's."""
    rows = [line for line in reversed(lines) if not isinstance(line, str)]
    return {str(row["file"]): row for row in rows if "_dseg." in str(row["file"])}


def _listed(folder: Path, name: str) -> str:
    """A GIFTI pair's name is no file's, so it is listed by that of its first hemisphere."""
    if not name.endswith(".label.gii") or side_of(Path(name).name):
        return name
    left, right = (hemisphere_path(Path(name), side) for side in SIDE_NAMES)
    only_right = (folder / right).exists() and not (folder / left).exists()
    return (right if only_right else left).as_posix()


def _is_absent(output: Path, row: Row, only: Collection[str]) -> bool:
    records = (beside(path, ".json") for path in (output, pair_path(output)))
    if row.get("status") not in _STATUSES or any(map(Path.exists, records)):
        return False
    return not (only and row["status"] == "failed" and entities(output.name).get("sub") not in only)


def _retire(row: Row, lines: list[Line]) -> None:
    if any(cell not in ("", "n/a") for title, cell in row.items() if title not in _HEADER):
        row.update(dict.fromkeys(COLUMNS), status="absent")
    else:
        lines.remove(row)


def _insert(row: Row, lines: list[Line]) -> None:
    """Below the last map that precedes it by name."""
    at = len(lines)
    while at and not any(name < str(row["file"]) for name in _by_file([lines[at - 1]])):
        at -= 1
    lines.insert(at, row)


def _cells(outcome: Outcome, earlier: Row) -> Row:
    return {
        **dict.fromkeys(COLUMNS),
        "participant_id": person_of(outcome.output) or "group",
        "status": "failed" if outcome.failed else "done",
        "message": without_folders(outcome.message) or None,
        "atlas": earlier.get("atlas"),  # after a failure, the earlier map is still there
        **outcome.cells,
    }


def _mark_outdated(rows: Iterable[Row], earlier: Row, present: Row) -> None:
    replaced = earlier.get("atlas") or "n/a"
    if present["participant_id"] == "group" and replaced not in ("n/a", present["atlas"]):
        for row in rows:
            if row.get("atlas") == replaced:
                row.update(status="outdated", message="Its group atlas was replaced.")
