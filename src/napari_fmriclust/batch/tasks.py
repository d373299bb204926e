"""What a worker does: make one map and save it, unless it is already there."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import __version__
from ..analysis.comparison import Overlap
from ..analysis.group import combine
from ..errors import InputError
from ..geometry.space import Space
from ..io.bids import entities, sidecars
from ..methods import find_method
from ..methods.applying import apply_method
from ..pipeline.clustering import Job, resolve
from ..pipeline.individual import refine_atlas
from ..results.parcellation import Parcellation
from ..results.saving import beside, check_output
from ..results.settings_file import SettingsFile
from ..results.storage import is_result, load
from ..settings import Cleaning, Settings
from ..signals.inputs import Inputs
from ..signals.preparation import prepare

COLUMNS = (
    *("clusters", "voxels", "runs", "frames", "frames_kept", "degrees_of_freedom"),
    *("modularity", "homogeneity", "anmi", "split_half_ari", "mask", "atlas"),
)


@dataclass(frozen=True)
class Outcome:
    output: Path
    status: str  # done, skipped or failed
    message: str = ""
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return self.status == "failed"

    @classmethod
    def of_error(cls, output: Path, error: BaseException) -> Outcome:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return cls(output, "failed", f"{kind}{error}")

    def __str__(self) -> str:
        return f"{self.status}: {self.output.name}" + (f": {self.message}" if self.message else "")


@dataclass(frozen=True)
class Recipe:
    """What is the same for every participant."""

    method: str
    settings: dict[str, Any]
    mask: Path | None
    stored: SettingsFile | None
    reliability: bool
    overwrite: bool
    has_confounds: bool  # whether any run of the batch has fMRIPrep's table

    def inputs(self, runs: list[Path]) -> Inputs:
        inputs = Inputs.open(runs, self.mask, None)
        if self.has_confounds:
            inputs.require_confounds(inputs.companions(Cleaning.taken_from(self.settings)))
        return self.stored.complete(inputs) if self.stored else inputs


def cluster_subject(recipe: Recipe, runs: list[Path], output: Path) -> Outcome:
    method = find_method(recipe.method)
    job = Job(recipe.inputs(runs), method, resolve(method.settings, None, recipe.settings))

    def make() -> Parcellation:
        series = prepare(job.inputs, job.settings)
        result = job.run_on(series)
        if recipe.reliability:
            maps = [apply_method(method, half, job.settings).labels for half in series.halves()]
            result.figures["split_half_ari"] = Overlap(*maps).ari()
        return result

    facts = [recipe.method, recipe.settings, recipe.reliability, _stamps(job.inputs, runs)]
    return _unless_finished(output, facts, make, recipe.overwrite)


def combine_subjects(recipe: Recipe, maps: list[Path], chosen: set[str], output: Path) -> Outcome:
    """`chosen` names the maps that the batch set out to make, failed ones too."""
    if Space(entities(output.name).get("space", "native")).family == "native":
        raise InputError("Maps in native space cannot be combined; choose a template with --space.")
    earlier = _earlier(output)
    members = earlier.record.figures.get("maps", []) if earlier else []
    if not recipe.overwrite and (absent := [name for name in members if name not in chosen]):
        raise InputError(
            f"The earlier atlas holds {len(members)} maps, and this batch leaves out "
            f"{absent[0].split('_')[0]}; run everyone, fit that atlas with --atlas, "
            "or give --overwrite."
        )
    options = {name: recipe.settings[name] for name in ("contiguous", "min_island", "seed")}
    facts = [recipe.settings, [(path.name, load(path).checksum) for path in maps]]
    return _unless_finished(
        output, facts, lambda: combine(maps, progress=False, **options), recipe.overwrite
    )


def individualize_subject(
    recipe: Recipe, runs: list[Path], atlas_path: Path, output: Path
) -> Outcome:
    inputs, atlas, settings = (
        recipe.inputs(runs),
        load(atlas_path),
        Settings.taken_from(recipe.settings),
    )
    facts = [
        settings.model_dump(),
        _stamps(inputs, runs),
        atlas.checksum,
        atlas.names,
        atlas.colors,
    ]
    return _unless_finished(
        output, facts, lambda: refine_atlas(inputs, atlas, settings), recipe.overwrite
    )


def _stamps(inputs: Inputs, runs: Iterable[Path]) -> list[tuple[str, int, int]]:
    paths = [*inputs.paths(), *(sidecar for run in runs for sidecar in sidecars(run))]
    return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths]


def _unless_finished(
    output: Path, facts: list[Any], make: Callable[[], Parcellation], overwrite: bool
) -> Outcome:
    key = _digest([__version__, *facts])
    if earlier := _earlier(output):
        made_from, _, as_made = (earlier.record.batch_key or "").partition(":")
        if made_from == key and beside(output, ".tsv").is_file():
            return _outcome(output, "skipped", earlier)
        if as_made != _content(earlier) and not overwrite:
            raise InputError(
                "The earlier map's labels, names or colours were edited since; "
                "move it away, or give --overwrite."
            )
    check_output(output, [], overwrite=True)
    result = make()
    result.record.batch_key = f"{key}:{_content(result)}"
    result.save(output, overwrite=True)
    return _outcome(output, "done", result)


def _earlier(output: Path) -> Parcellation | None:
    try:
        return load(output) if is_result(output) else None
    except InputError:
        return None


def _digest(facts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _content(result: Parcellation) -> str:
    """Changes with anything that a user can edit."""
    return _digest([result.checksum, *((each.name, each.color) for each in result.clusters())])


def _outcome(output: Path, status: str, result: Parcellation) -> Outcome:
    return Outcome(output, status, " ".join(dict.fromkeys(result.record.notes)), _figures(result))


def _figures(result: Parcellation) -> dict[str, Any]:
    runs, clusters = result.record.runs, result.clusters()
    figures: dict[str, Any] = {
        "clusters": len(clusters),
        "voxels": sum(cluster.size for cluster in clusters),
        "atlas": result.checksum if result.record.method == "combine" else None,
    }
    if runs:
        figures |= {
            "mask": result.record.mask_source,
            "runs": len(runs),
            "frames": sum(run.frames for run in runs),
            "frames_kept": sum(len(run.kept) for run in runs),
            "degrees_of_freedom": sum(run.degrees_of_freedom for run in runs),
        }
    scores = {
        name: round(value, 5) if isinstance(value, float) else value
        for name, value in result.record.figures.items()
        if name in COLUMNS
    }
    return figures | scores
