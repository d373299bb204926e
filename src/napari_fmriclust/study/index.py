"""A collected study, for those who browse it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..geometry.greyordinates import SIDE_NAMES
from ..io.bids import entities
from ..io.hemispheres import hemisphere_path
from ..io.text import read_json
from ..io.tsv import Row, read_tsv
from .source import first_file, sources_of

FOLDER, INDEX, REPORT, GROUP_MAPS = "study", "study.json", "report.html", "GroupMaps"


def study_folder(path: Path) -> Path | None:
    """The batch's folder, if `path` is one with a study, or that study's own."""
    folder = path.absolute().parent if (path / INDEX).is_file() else path.absolute()
    return folder if (folder / FOLDER / INDEX).is_file() else None


@dataclass(frozen=True)
class StudyIndex:
    folder: Path  # the batch's
    group_maps: dict[str, str | None]  # by analysis
    people: list[Row]  # of the quality table

    @classmethod
    def read(cls, path: Path) -> StudyIndex:
        if (folder := study_folder(path)) is None:
            raise InputError(
                f"{path.name} holds no study; run fmriclust study on a batch's folder."
            )
        lines = read_tsv(folder / FOLDER / "quality.tsv", "participant_id")[2]
        people = [line for line in lines if not isinstance(line, str)]
        return cls(folder, read_json(folder / FOLDER / INDEX).get(GROUP_MAPS, {}), people)

    def run(self, name: str) -> Path:
        """The file of a run that a record names; for a GIFTI pair, its first hemisphere's."""
        named, file = entities(name), Path(name).name
        levels = [f"{key}-{named[key]}" for key in ("sub", "ses") if key in named]
        for source in sources_of(self.folder):
            paths = [source.joinpath(*levels, "func", file), source / file]
            halves = [hemisphere_path(path, side) for path in paths for side in SIDE_NAMES]
            if path := first_file(paths + halves):
                return path
        raise InputError(f"{name} is no longer where the batch read it; open it yourself.")
