"""Which maps of a batch's folder a study describes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError
from ..geometry.registration import TEMPLATE_SPACE
from ..io.bids import entities
from ..io.hemispheres import pair_path
from ..io.tsv import read_tsv
from ..results.record import Record, record_if_sound
from ..results.side_files import beside

SUMMARY, INDIVIDUAL, LEARNED = "summary.tsv", "Individual", "Atlas"


@dataclass(frozen=True)
class Listed:
    """A map in the batch's summary."""

    participant: str
    path: Path
    problem: str = ""  # why it is not described
    failed: bool = False  # so that any file of its name is an earlier batch's

    @property
    def output(self) -> Path:
        """The name that its other files share."""
        return pair_path(self.path)

    def matches(self, pattern: str) -> bool:
        """`pattern` is a participant's label, or entities such as sub-01_task-rest."""
        return (entities(pattern) or {"sub": pattern}).items() <= entities(self.path.name).items()

    def record(self) -> Record | None:
        return None if self.failed else record_if_sound(beside(self.output, ".json"))


@dataclass(frozen=True)
class Roster:
    """The maps of one task, space and method: one for each person."""

    name: str
    maps: list[Listed]  # the individual ones where there are any, or else the own
    own: dict[str, Listed]  # each person's own clustering
    group: Listed | None
    atlas: str | None  # the checksum of the one that the individual maps share


def read_rosters(folder: Path, excluded: Sequence[str] = ()) -> list[Roster]:
    own, fitted = (defaultdict[str, dict[str, Listed]](dict) for _ in range(2))
    groups = {}
    for each in _listed(folder):
        named = entities(each.output.name)
        if "sub" not in named:
            groups[_name(named)] = None if each.problem else each
            continue
        if any(map(each.matches, excluded)):
            each = replace(each, problem="It was excluded.")
        kind = fitted if named.get("desc", "").endswith(INDIVIDUAL) else own
        kind[_name(named)].setdefault(each.participant, each)
    rosters = []
    for name in sorted(own.keys() | fitted.keys()):
        in_template = name.replace("desc-", f"space-{TEMPLATE_SPACE}_desc-")
        group = groups.get(name) or groups.get(in_template)
        roster = _roster(name, own[name], fitted[name], group)
        learned = groups.get(name + LEARNED) or groups.get(in_template + LEARNED)
        if learned and (record := learned.record()) and record.labels_checksum == roster.atlas:
            roster = replace(roster, group=learned)
        rosters.append(roster)
    return rosters


def people_in(folder: Path) -> set[str]:
    return {each.participant for each in _listed(folder) if "sub" in entities(each.path.name)}


def require_listed(folder: Path, patterns: Sequence[str]) -> None:
    listed = _listed(folder)
    for pattern in patterns:
        if not any(each.matches(pattern) for each in listed):
            raise InputError(f"{pattern} matches no map in {SUMMARY}; give a label like sub-01.")


def _listed(folder: Path) -> list[Listed]:
    if not (folder / SUMMARY).is_file():
        raise InputError(f"{folder} has no {SUMMARY}; give the folder that fmriclust batch wrote.")
    listed = []
    for line in read_tsv(folder / SUMMARY, "file")[2]:
        if isinstance(line, str):
            continue
        row = {title.lower(): cell for title, cell in line.items()} | line
        file, status = Path(str(row["file"])), row.get("status")
        if "_dseg." not in file.name or status == "absent":
            continue
        if file.is_absolute() or ".." in file.parts:
            raise InputError(f"{SUMMARY} lists {file.name} outside its folder; remove that row.")
        problem = str(row.get("message")) if status in ("failed", "outdated") else ""
        person = f"sub-{entities(file.name).get('sub')}"
        listed.append(Listed(person, folder / file, problem, status == "failed"))
    return listed


def _name(named: dict[str, str]) -> str:
    pairs = (f"{key}-{value}" for key, value in named.items() if key != "sub")
    return "_".join(pairs).removesuffix(INDIVIDUAL)


def _roster(
    name: str, own: dict[str, Listed], fitted: dict[str, Listed], group: Listed | None
) -> Roster:
    records = ((person, each.record()) for person, each in fitted.items() if not each.problem)
    atlases = {person: record.provenance.atlas for person, record in records if record}
    if not atlases:
        return Roster(name, [each for _, each in sorted((fitted | own).items())], own, group, None)
    atlas, maps = Counter(atlases.values()).most_common(1)[0][0], []
    for person, each in sorted((own | fitted).items()):
        if person not in fitted:
            each = replace(each, problem=each.problem or "No individual map was made.")
        elif atlases.get(person, atlas) != atlas:
            each = replace(each, problem="It was fitted from another atlas than most.")
        maps.append(each)
    return Roster(name, maps, own, group, atlas)
