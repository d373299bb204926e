"""Find the runs of an fMRIPrep folder, and which of them may be joined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..io.bids import entities

# Runs that differ only in these are more frames of the same thing.
_JOINED = {"ses", "acq", "dir", "run", "desc"}


@dataclass(frozen=True)
class Subject:
    """Runs of one participant that make one map."""

    entities: dict[str, str]
    runs: list[Path]

    def output(self, folder: Path, desc: str) -> Path:
        levels = [f"{key}-{self.entities[key]}" for key in ("sub", "ses") if key in self.entities]
        return folder.joinpath(*levels, "func", file_name(self.entities, desc))


def file_name(named: Mapping[str, str], desc: str) -> str:
    return "".join(f"{key}-{value}_" for key, value in named.items()) + f"desc-{desc}_dseg.nii.gz"


def find_subjects(
    folder: Path,
    filters: Mapping[str, Sequence[str] | None],
    desc: str = "preproc",
    join_tasks: bool = False,
    excluded: Sequence[str] = (),
) -> list[Subject]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    paths = [
        *folder.glob("sub-*/func/sub-*_bold.nii*"),
        *folder.glob("sub-*/ses-*/func/sub-*_bold.nii*"),
    ]
    # A run that is there both compressed and not must count once.
    once = {path.with_name(path.name.removesuffix(".gz")): path for path in sorted(paths)}
    runs = {
        path.absolute(): named
        for plain, path in once.items()
        if plain.suffix == ".nii"
        and (named := entities(path.name)).get("desc") == desc
        and named.get("part", "mag") == "mag"
    }
    if not runs:
        raise InputError(f"{folder} holds no sub-*/func/*_desc-{desc}_bold.nii.gz runs.")
    for pattern in excluded:
        unwanted = entities(pattern).items()
        kept = {path: named for path, named in runs.items() if not unwanted <= named.items()}
        if not kept or len(kept) == len(runs):
            raise InputError(
                f"--exclude {pattern} matches {'no' if kept else 'every'} run; "
                "give entities such as sub-01_run-2."
            )
        runs = kept
    for key, labels in filters.items():
        if not labels:
            continue
        wanted = {label.removeprefix(f"{key}-") for label in labels}
        runs = {path: named for path, named in runs.items() if named.get(key, "native") in wanted}
        if missing := wanted - {named.get(key, "native") for named in runs.values()}:
            raise InputError(f"No run in {folder} matches {key}-{min(missing)}.")
    groups = defaultdict(list)
    for path, named in runs.items():
        joined = _JOINED | {"task"} if join_tasks else _JOINED
        # Runs in their own space are not aligned with each other.
        ignored = joined if "space" in named else {"desc"}
        groups[tuple(pair for pair in named.items() if pair[0] not in ignored)].append(path)
    return [Subject(dict(key), members) for key, members in groups.items()]
