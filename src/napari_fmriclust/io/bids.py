"""BIDS file names, sidecars, and the files that fMRIPrep leaves beside a run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError

_ENDING = re.compile(r"\.(nii|hdr|img|mgh|mgz|head|brik|mnc|par|rec)(\.(gz|bz2|zst))?$", re.I)
_DENOISED = re.compile(r"denois|nonaggr|clean|resid|regress", re.I)
_NOT_OF_THE_SCAN = {"desc", "echo", "part"}
_OF_THE_SPACE = {"space", "cohort", "res", "den"}


def stem(name: str) -> str:
    """An image's name without its ending. Other dots stay."""
    return _ENDING.sub("", name)


def entities(name: str) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=_|\.|$)", name))


def differing_entity(first: str, second: str) -> str | None:
    """What two BIDS names show to be different scans, if anything."""
    ours, theirs = entities(first), entities(second)
    words = {"sub": "participant", "ses": "session", "task": "task", "run": "run"}
    for key in words:
        if key in ours and key in theirs and ours[key].lstrip("0") != theirs[key].lstrip("0"):
            return words[key]
    return None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path.name} must hold a JSON object.")
    return content


def sidecars(run: Path) -> list[Path]:
    """The JSON files that apply to a run by BIDS inheritance, the most specific first."""
    own = run.with_name(stem(run.name) + ".json")
    found = [own] if own.is_file() else []
    folders, wanted = run.parents[:4], entities(run.name).items()
    roots = [at for at, up in enumerate(folders) if (up / "dataset_description.json").is_file()]
    for folder in folders[: roots[0] + 1] if roots else folders[:1]:
        inherited = [
            path
            for path in folder.glob("*_bold.json")
            if path != own and entities(path.name) and entities(path.name).items() <= wanted
        ]
        found += sorted(inherited, key=lambda path: -len(entities(path.name)))
    return found


@dataclass(frozen=True)
class Companions:
    confounds: Path | None = None
    brain_mask: Path | None = None
    grey_matter: Path | None = None
    denoised: bool = False
    derivative: bool = False  # whether the run is named as one

    @property
    def lacks_confounds(self) -> bool:
        return self.derivative and not (self.confounds or self.denoised)


def find_companions(run: Path | None) -> Companions:
    """The confounds and masks of a run with a BIDS-derivative name."""
    own = entities(run.name) if run else {}
    if run is None or "sub" not in own or "desc" not in own:
        return Companions()
    tables = [
        *run.parent.glob("sub-*_desc-confounds_timeseries.tsv"),
        *run.parent.glob("sub-*_desc-confounds_regressors.tsv"),
    ]
    masks = sorted(run.parent.glob("sub-*_desc-brain_mask.nii*"))
    return Companions(
        _matching(tables, own, _NOT_OF_THE_SCAN | _OF_THE_SPACE),
        _matching(masks, own, _NOT_OF_THE_SCAN),
        _grey_matter(run, own),
        bool(_DENOISED.search(own["desc"])),
        derivative=True,
    )


def _matching(paths: Iterable[Path], own: dict[str, str], ignored: set[str]) -> Path | None:
    for path in paths:
        theirs = entities(path.name)
        if all(own.get(key) == theirs.get(key) for key in (own.keys() | theirs.keys()) - ignored):
            return path
    return None


def _grey_matter(run: Path, own: dict[str, str]) -> Path | None:
    if "space" not in own:
        return None  # the run's own space, in which there is no tissue map
    # Maps in the anatomical space carry no `space` entity.
    wanted = (
        own["sub"],
        None if own["space"] in ("T1w", "anat") else own["space"],
        own.get("cohort"),
    )
    session = run.parent.parent
    # A participant's only anatomy stays in the folder of the session that it was scanned in.
    scanned = list(session.parent.glob("ses-*/anat"))
    only = scanned if len(scanned) == 1 else []
    for folder in (run.parent, session / "anat", session.parent / "anat", *only):
        maps = [
            path
            for path in sorted(folder.glob("sub-*_label-GM_probseg.nii*"))
            if tuple(map(entities(path.name).get, ("sub", "space", "cohort"))) == wanted
        ]
        if maps:
            return min(maps, key=lambda path: entities(path.name).get("res") != own.get("res"))
    return None
