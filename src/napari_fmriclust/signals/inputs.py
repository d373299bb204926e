"""The runs, mask and confounds of one job."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, cast

from ..errors import InputError
from ..geometry.matching import require_same_items
from ..io.bids import Companions, differing_entity, find_companions
from ..io.image import BrainImage
from ..io.reading import ImageLike, open_image, open_runs
from ..io.tables import Table, as_table
from ..settings import Cleaning


@dataclass(frozen=True)
class Inputs:
    """Runs of one person on one grid, with the mask and confounds that the user gave."""

    runs: Sequence[BrainImage]
    mask: BrainImage | None = None
    confounds: Sequence[Table] = field(default_factory=list)

    @classmethod
    def open(
        cls, bold: ImageLike | Sequence[ImageLike], mask: ImageLike | None, confounds: Any
    ) -> Inputs:
        several = isinstance(bold, Sequence) and not isinstance(bold, str)
        runs = open_runs(cast(Sequence[ImageLike], bold if several else [bold]))
        if not runs:
            raise InputError("Give at least one run.")
        for run in runs:
            if run.n_frames == 1:
                raise InputError(f"{run.name} is a 3D image, and a 4D run is needed.")
        require_same_items([(run.name, run.geometry) for run in runs])
        listed = confounds if isinstance(confounds, list | tuple) else [confounds]
        tables = [] if confounds is None else [as_table(table) for table in listed]
        if tables and len(tables) != len(runs):
            raise InputError(
                f"Give one confounds table for each run, not {len(tables)} for {len(runs)}."
            )
        for run, table in zip(runs, tables, strict=False):
            if key := differing_entity(run.name, table.name):
                raise InputError(f"{table.name} is of another {key} than {run.name}.")
        return cls(runs, None if mask is None else open_image(mask), tables)

    def paths(self) -> list[Path]:
        """Every file that these inputs may be read from."""
        found = [astuple(files) for files in self.companions(Cleaning())]
        images = [image.paths for image in (*self.runs, self.mask) if image]
        tables = [table.path for table in self.confounds]
        return [path for path in chain(*images, tables, *found) if isinstance(path, Path)]

    def companions(self, settings: Cleaning) -> list[Companions]:
        return [find_companions(run.path if settings.fmriprep else None) for run in self.runs]

    def require_confounds(self, found: Sequence[Companions]) -> None:
        """Where other runs have fMRIPrep's table, one without it would be cleaned unlike them."""
        for run, files in zip(self.runs, found, strict=True):
            if files.lacks_confounds:
                raise InputError(f"{run.name} has no confounds table beside it, unlike other runs.")
