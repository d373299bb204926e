"""How the making of one map ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..errors import InputError
from ..results.parcellation import Parcellation
from ..study.person import amounts_of

Status = Literal["done", "skipped", "failed"]
_SCORES = ("modularity", "homogeneity", "anmi", "split_half_ari", "atlas_gain")
COLUMNS = (
    *("clusters", "voxels", "runs", "frames", "frames_kept", "degrees_of_freedom"),
    *(*_SCORES, "mask", "atlas"),
)


@dataclass(frozen=True)
class Outcome:
    output: Path
    status: Status
    notes: list[str] = field(default_factory=list)  # the map's, or why it failed
    cells: dict[str, float | str | None] = field(default_factory=dict)  # of the summary's COLUMNS
    inputs: object = None  # all that a group takes from this person, short of reading it

    @property
    def message(self) -> str:
        return " ".join(self.notes)

    @property
    def failed(self) -> bool:
        return self.status == "failed"

    @classmethod
    def of_map(cls, output: Path, result: Parcellation, made: bool) -> Outcome:
        record, runs = result.record, result.record.runs
        cells: dict[str, float | str | None] = {
            "clusters": len(result.numbers),
            "voxels": int((result.values > 0).sum()),
            "atlas": record.provenance.atlas if runs else result.checksum,
        }
        for name in _SCORES:
            score = record.figures.get(name)
            cells[name] = None if score is None else round(score, 5)
        if runs:
            cells |= {"mask": record.mask_source, **amounts_of(runs)}
        notes = list(dict.fromkeys(record.notes))
        return cls(output, "done" if made else "skipped", notes, cells)

    @classmethod
    def of_error(cls, output: Path, error: BaseException) -> Outcome:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return cls(output, "failed", [f"{kind}{error}"])

    def __str__(self) -> str:
        return f"{self.status}: {self.output.name}" + (f": {self.message}" if self.message else "")
