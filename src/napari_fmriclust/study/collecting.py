"""From a batch's folder to the files of `study/`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..errors import InputError, warn_of
from ..io.outputs import image_files, output_paths, usual_ending
from ..io.writing import check_targets
from ..progress import Progress, silent
from .checks import motion_trends, outliers
from .gathering import Analysis, gather
from .index import FOLDER, GROUP_MAPS, INDEX, REPORT
from .methods import methods_markdown
from .page import render
from .participants import find_participants, read_participants
from .publishing import publishing
from .roster import SUMMARY, read_rosters
from .source import without_folders
from .tables import write_tables

# Above this a map for each label is gigabytes of zeros.
_MOST_FREQUENCY_MAPS = 100
_MOST_NAMED = 8


def collect_study(folder: Path, excluded: Sequence[str] = (), progress: Progress = silent) -> Path:
    """Write the study's files from the saved maps alone. Gives the report's path."""
    rosters, target = read_rosters(folder, excluded), folder / FOLDER
    check_targets([target / REPORT], [], overwrite=True)
    people = {each.participant for roster in rosters for each in roster.maps}
    participants = read_participants(find_participants(folder, target), people)
    analyses = [gather(roster, progress) for roster in rosters]
    if not any(analysis.described for analysis in analyses):
        raise InputError(f"{folder} holds no finished map of a person; see its {SUMMARY}.")
    progress("Writing the study", 0)
    group_maps: dict[str, str | None] = {}
    content = {"Version": __version__, GROUP_MAPS: group_maps}
    with publishing(target / INDEX, content) as scratch:
        for analysis in analyses:
            _complete(analysis, folder)
            group_maps[analysis.roster.name] = _write_maps(analysis, scratch, folder)
        write_tables(scratch, analyses, participants)
        methods, entries = methods_markdown([each for each in analyses if each.described])
        page = render(analyses, participants)
        for name, text in (REPORT, page), ("methods.md", methods), ("references.bib", entries):
            (scratch / name).write_bytes(text.encode())
    warn_of(note for analysis in analyses for note in analysis.notes)
    return target / REPORT


def _complete(analysis: Analysis, folder: Path) -> None:
    """Add what is known only once everyone has been seen."""
    for person, marks in zip(analysis.people, outliers(analysis.people), strict=True):
        person.quality |= {
            "outlier": " ".join(marks) or None,
            "file": person.path.relative_to(folder).as_posix() if person.path else None,
            "note": without_folders(" ".join([*person.notes, person.doubt]).strip()) or None,
        }
    if noted := [person for person in analysis.people if person.notes]:
        others = f" and {len(noted) - 1} more" if noted[1:] else ""
        analysis.notes.append(
            f"Results of {noted[0].participant}{others} are left out; the quality table says why."
        )
    analysis.trends = motion_trends(analysis)
    if trends := analysis.trends:
        more = f"; and {len(trends) - _MOST_NAMED:,} more" if trends[_MOST_NAMED:] else ""
        analysis.notes.insert(
            0,
            f"Across people, these follow head motion: {'; '.join(trends[:_MOST_NAMED])}{more}. "
            "Take mean_fd as a covariate, or leave out those who moved most.",
        )


def _write_maps(analysis: Analysis, scratch: Path, folder: Path) -> str | None:
    """Gives the group's map, or what stands in for it, as a path from the batch's folder."""
    if (overview := analysis.overview) is None or not overview.values.any():
        return None
    name, geometry, tally = analysis.roster.name, overview.geometry, analysis.tally
    if "space-" not in name:  # raw runs meet in the template
        name = name.replace("desc-", f"space-{geometry.space.name}_desc-")
    maps = {"variability": tally.variability()}
    if len(analysis.table) <= _MOST_FREQUENCY_MAPS:
        maps["frequency"] = tally.frequencies(analysis.numbers)
    for kind, values in maps.items():
        path = scratch / f"{name}_{kind}{usual_ending(geometry, labels=False)}"
        for file, write in image_files(path, values, geometry).items():
            write(file)
    if analysis.group and analysis.roster.group:
        return analysis.roster.group.path.relative_to(folder).as_posix()
    overview.save(path := scratch / f"{name}_dseg{usual_ending(geometry, labels=True)}")
    return f"{FOLDER}/{output_paths(path, geometry)[0].name}"
