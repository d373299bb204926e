"""The files that make a batch's folder a BIDS derivative."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from .. import __version__
from ..errors import InputError
from ..io.text import read_json, read_text, write_json
from ..io.writing import check_targets, remove_abandoned, write_together
from ..study.roster import SUMMARY
from ..study.source import DESCRIPTION
from .summary import read_summary

_GENERATOR = {"Name": "napari-fmriclust", "Version": __version__}
_NOT_BIDS = (
    *(SUMMARY, "/group", "/study", "*_dseg_*"),  # BIDS has no place for these,
    *("*_dseg.dlabel.nii", "*_dseg.label.gii", "*_den-*", "*_space-fs*"),  # for surface maps
    *("*_probseg.func.gii", "*_probseg.dscalar.nii"),  # in func/,
    "*_cohort-*",  # or for a cohort as fMRIPrep writes it
)


def check_folder(folder: Path, sources: Iterable[Path]) -> None:
    """Refuse a folder that holds something else."""
    # The description is written first, so it is looked for last.
    has_summary, description = (folder / SUMMARY).exists(), folder / DESCRIPTION
    theirs = description.exists() and not _is_ours(read_json(description).get("GeneratedBy"))
    if theirs or folder.resolve() in map(Path.resolve, sources):
        raise InputError(f"{folder} holds another data set; choose a folder for the maps alone.")
    if has_summary and not description.exists():
        raise InputError(f"{folder} holds another {SUMMARY}; choose a folder for the maps alone.")
    check_targets([folder / SUMMARY], [], overwrite=True)
    read_summary(folder / SUMMARY)


def describe_folder(folder: Path) -> None:
    """What the user has added to either file stays."""
    remove_abandoned(folder)
    description, ignored = folder / DESCRIPTION, folder / ".bidsignore"
    content = {
        "Name": "napari-fmriclust maps",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [_GENERATOR],
    }
    if not description.exists():
        write_together({description: partial(write_json, content=content)})
    lines = read_text(ignored).splitlines() if ignored.exists() else []
    if missing := [pattern for pattern in _NOT_BIDS if pattern not in lines]:
        text = "\n".join([*lines, *missing, ""])
        write_together({ignored: lambda path: path.write_text(text, encoding="utf-8")})


def _is_ours(generators: object) -> bool:
    first = generators[0] if isinstance(generators, list) and generators else None
    return isinstance(first, dict) and first.get("Name") == _GENERATOR["Name"]
