"""Find the runs of a raw, fMRIPrep or XCP-D folder, and which of them may be joined."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.grid import Grid
from ..geometry.registration import TEMPLATE_SPACE
from ..geometry.space import Space
from ..io.bids import anatomy_folders, entities, find_companions, find_t1, present_name, stem
from ..io.hemispheres import pair_path
from ..io.image import BrainImage
from ..io.outputs import usual_ending
from ..io.reading import open_image

# Runs that differ only in these are more frames of the same thing.
_JOINED = {"ses", "acq", "dir", "run"}
_FRAMES_COMPARED = 10
_VOLUME = ".nii.gz"
# How the name of a run ends, and that of its map.
_ENDINGS = {
    "_bold.nii": _VOLUME,
    "_bold.dtseries.nii": ".dlabel.nii",
    "_bold.func.gii": ".label.gii",
}
Filters = Mapping[str, Sequence[str] | None]


@dataclass(frozen=True)
class Subject:
    """Runs of one participant that make one map."""

    entities: dict[str, str]
    runs: list[Path]
    ending: str = _VOLUME  # of the map's name
    raw: bool = False  # so that its group's map is in the template's space
    loose: bool = False  # not named by BIDS, so that only its files can tell its space

    @property
    def is_in_own_space(self) -> bool:
        space = Space(self.entities.get("space", "native"))
        return space.family == "native" and not (self.raw or self.loose)

    @property
    def kind(self) -> str:
        """What the participants of one group share."""
        return "_".join(f"{key}-{value}" for key, value in self.entities.items() if key != "sub")

    def output(self, folder: Path, desc: str) -> Path:
        levels = [f"{key}-{self.entities[key]}" for key in ("sub", "ses") if key in self.entities]
        return folder.joinpath(*levels, "func", self._name(self.entities, desc))

    def group_output(self, folder: Path, desc: str) -> Path:
        shared = {key: value for key, value in self.entities.items() if key != "sub"}
        if self.raw:
            shared["space"] = TEMPLATE_SPACE
        return folder / "group" / self._name(shared, desc)

    def _name(self, named: Mapping[str, str], desc: str) -> str:
        start = "".join(f"{key}-{value}_" for key, value in named.items())
        return f"{start}desc-{desc}_dseg{self.ending}"


@dataclass(frozen=True)
class _Run:
    path: Path
    named: dict[str, str]  # its entities, but for desc and hemi
    desc: str
    ending: str

    def apart_from(self, ignored: Iterable[str]) -> tuple[tuple[str, str], ...]:
        return tuple(pair for pair in self.named.items() if pair[0] not in ignored)


def find_subjects(
    folder: Path,
    filters: Filters,
    *,
    desc: str = "preproc",
    join_tasks: bool = False,
    excluded: Sequence[str] = (),
) -> list[Subject]:
    """Where there are volumes, surface runs are taken only if the filters name their space."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    present = _runs_in(folder)
    every = [run for run in present if run.desc == desc]
    if not every and desc == "preproc" and not any(run.desc for run in present):
        every = present
    if not every:
        raise InputError(_why_none(folder, desc, present))
    runs = _filtered(folder, _without(every, excluded), filters)
    if not filters.get("space"):
        runs = [run for run in runs if run.ending == _VOLUME] or runs
    return _subjects(runs, every, join_tasks)


def subjects_of(paths: Sequence[Path]) -> list[Subject]:
    """Files with BIDS names are grouped as in their folder. Others need a person's name each."""
    runs = _as_runs(paths)
    if len(runs) == len(set(paths)):
        if len(descs := {run.desc for run in runs}) > 1:
            kinds = " and ".join(sorted(desc or "raw" for desc in descs))
            raise InputError(f"These are {kinds} runs; choose those of one kind.")
        return _subjects(runs, runs, join_tasks=True)
    people = defaultdict(list)
    for path in sorted(set(paths)):
        name = re.sub("[^A-Za-z0-9]", "", stem(pair_path(path).name))
        people[entities(path.name).get("sub") or name].append(path.absolute())
    for label, own in people.items():
        if not (label and (person_of(own[0]) or len(set(map(pair_path, own))) == 1)):
            raise InputError(
                f"{own[-1].name} does not tell its person from the others; begin the name of "
                "each run with sub-<label>_."
            )
    ending = usual_ending(open_image(paths[0]).geometry, labels=True)
    return [Subject({"sub": label}, own, ending, loose=True) for label, own in people.items()]


def _subjects(runs: Sequence[_Run], every: Sequence[_Run], join_tasks: bool) -> list[Subject]:
    people = defaultdict(list)
    for run in every:
        people[run.named["sub"]].append(run)
    groups, joined = defaultdict(list), {}
    for run in runs:
        theirs, kind = people[run.named["sub"]], run.apart_from(_JOINED)
        if kind not in joined:
            joined[kind] = _joined(run, theirs, join_tasks)
        if not _is_concatenation(run, theirs):
            groups[run.apart_from(joined[kind]), run.ending].append(run.path)
    return [
        Subject(dict(named), paths, ending, not runs[0].desc and "space" not in dict(named))
        for (named, ending), paths in groups.items()
    ]


def person_of(path: Path) -> str | None:
    label = entities(path.name).get("sub")
    return label and f"sub-{label}"


def anatomy_for(runs: Sequence[Path]) -> Path | None:
    """The T1 of a person's raw runs."""
    is_raw = entities(runs[0].name).keys().isdisjoint({"desc", "space", "hemi", "den"})
    return find_t1(runs[0]) if is_raw else None


def registered_anatomy(geometry: Geometry, run: Path | None) -> BrainImage | None:
    """The T1 that a map on this geometry was registered to, if that still lies near its run."""
    if run and geometry.registration and (fit := geometry.registration.anatomy):
        for folder in run.parent, *anatomy_folders(run):
            for path in (each for each in folder.iterdir() if each.name == fit.name):
                with suppress(InputError):
                    if (image := open_image(path)).geometry.same_as(Grid.of(fit.target)):
                        return image
    return None


def have_confounds(subjects: Sequence[Subject]) -> bool:
    """If any run has fMRIPrep's table, one without it would be cleaned unlike the others."""
    return any(find_companions(run).confounds for each in subjects for run in each.runs)


def _runs_in(folder: Path) -> list[_Run]:
    return _as_runs([*folder.glob("sub-*/func/sub-*"), *folder.glob("sub-*/ses-*/func/sub-*")])


def _as_runs(paths: Sequence[Path]) -> list[_Run]:
    # A run that is there both compressed and not must count once.
    once = {path.with_name(path.name.removesuffix(".gz")): path for path in sorted(paths)}
    runs = []
    for plain, path in once.items():
        name, named = present_name(plain.name), entities(path.name)
        ending = next((_ENDINGS[end] for end in _ENDINGS if name.endswith(end)), None)
        if ending and "sub" in named and named.get("part", "mag") == "mag":
            named.pop("hemi", None)
            # fMRIPrep's surface runs have no desc, where a volume without one is raw.
            desc = named.pop("desc", "" if ending == _VOLUME else "preproc")
            runs.append(_Run(path.absolute(), named, desc, ending))
    return runs


def _why_none(folder: Path, desc: str, present: Sequence[_Run]) -> str:
    if others := sorted({run.desc for run in present} - {""}):
        return f"{folder} has no desc-{desc} runs; choose {' or '.join(others)} with --desc."
    for inner in [*sorted([*folder.glob("*/"), *folder.glob("derivatives/*/")]), folder.parent]:
        if any(run.desc in (desc, "") for run in _runs_in(inner)):
            return f"The runs are not in {folder} itself; give the folder {inner}."
    return f"{folder} holds no sub-*/func/*_bold.nii.gz runs, raw or desc-{desc}, or surface ones."


def _without(runs: list[_Run], excluded: Sequence[str]) -> list[_Run]:
    for pattern in excluded:
        unwanted = entities(pattern).items()
        kept = [run for run in runs if not unwanted <= entities(run.path.name).items()]
        if not kept or len(kept) == len(runs):
            raise InputError(
                f"--exclude {pattern} matches {'no' if kept else 'every'} run; "
                "give entities such as sub-01_run-2."
            )
        runs = kept
    return runs


def _filtered(folder: Path, runs: list[_Run], filters: Filters) -> list[_Run]:
    for key, labels in filters.items():
        if not labels:
            continue
        wanted = {label.removeprefix(f"{key}-") for label in labels}
        runs = [run for run in runs if run.named.get(key, "native") in wanted]
        if missing := wanted - {run.named.get(key, "native") for run in runs}:
            raise InputError(f"No run in {folder} matches {key}-{min(missing)}.")
    return runs


def _is_concatenation(run: _Run, theirs: Sequence[_Run]) -> bool:
    """XCP-D also writes a task's runs end to end, under a name without what told them apart."""
    for dropped in {"run"}, {"run", "dir"}, _JOINED:
        parts = {
            other.apart_from(()): other.path
            for other in theirs
            if other.ending == run.ending
            and other.apart_from(dropped) == run.apart_from(dropped)
            and other.named.items() > run.named.items()
        }
        with suppress(InputError):  # reported when its turn comes
            if parts and _holds_only(run.path, list(parts.values())):
                return True
    return False


def _holds_only(path: Path, part_paths: Sequence[Path]) -> bool:
    whole, parts = open_image(path), [open_image(part) for part in part_paths]
    if whole.n_frames != sum(part.n_frames for part in parts):
        return False
    # A lone part, left when XCP-D drops the others, is as long as a second scan would be.
    starts = (list(islice(run.frames(), _FRAMES_COMPARED)) for run in (whole, parts[0]))
    return len(parts) > 1 or np.array_equal(next(starts), next(starts), equal_nan=True)


def _joined(run: _Run, theirs: Sequence[_Run], join_tasks: bool) -> set[str]:
    """The entities across which this run may be joined with others."""
    space = Space.of(run.named, 0)
    joined = _JOINED | {"task"} if join_tasks else _JOINED
    if not (run.desc or space.named):  # raw runs are aligned with each other
        return joined
    if not space.named or space.is_of_one_run:
        return set()
    if space.family != "native":
        return joined
    alike = [other for other in theirs if other.apart_from(joined) == run.apart_from(joined)]
    apart = space.is_of_one_session or _sessions_have_own_anatomy(alike)
    return joined - {"ses"} if apart else joined


def _sessions_have_own_anatomy(runs: Sequence[_Run]) -> bool:
    sessions = {run.path.parent.parent: run.path for run in runs}
    if len(sessions) < 2:
        return False
    references = (
        [path for path in session.glob("anat/*_desc-preproc_T1w.nii*") if "space-" not in path.name]
        for session in sessions
    )
    if sum(map(bool, references)) > 1:
        return True
    with suppress(InputError):  # reported when its turn comes
        first, *others = (open_image(path).geometry for path in sessions.values())
        return not all(map(first.same_as, others))
    return False
