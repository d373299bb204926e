"""All that a group needs of one person."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..geometry.base import Domain, Geometry
from ..io.image import BrainImage
from ..methods.stages import features_of
from ..progress import Progress, silent
from ..settings import Settings
from ..signals.inputs import Inputs
from ..signals.series import Series


@dataclass(frozen=True, eq=False)
class Member:
    """What is known of them without their features, which are far larger."""

    name: str
    geometry: Geometry
    mask: np.ndarray  # flat: the items that have features
    fingerprints: list[str]  # of their runs
    paths: list[Path]
    region: str | None
    target: Literal["brain", "mask"] | None
    target_mask: np.ndarray | None
    own_count: int | None  # the clusters that `auto` finds in them alone

    @classmethod
    def of(cls, name: str, inputs: Inputs, series: Series, own_count: int | None) -> Member:
        target = inputs.target
        return cls(
            name,
            series.geometry,
            series.domain.mask,
            [run.fingerprint for run in series.reports],
            inputs.paths(),
            inputs.region,
            "mask" if isinstance(target, BrainImage) else target,
            target.frame() > 0 if isinstance(target, BrainImage) else None,
            own_count,
        )


@dataclass(frozen=True, eq=False)
class Evidence:
    """A person's features, without what only a start needs or their items can tell."""

    geometry: Geometry
    mask: np.ndarray
    rows: np.ndarray
    strengths: np.ndarray | None
    noise: float

    @classmethod
    def of(cls, series: Series, settings: Settings, progress: Progress = silent) -> Evidence:
        found = features_of(series, settings, progress)
        return cls(series.geometry, series.domain.mask, found.rows, found.strengths, found.noise)

    def on(self, domain: Domain) -> tuple[np.ndarray, np.ndarray]:
        """Which of a domain's items the person has, and the row of each of those."""
        places = np.zeros(len(self.mask), np.int32)
        places[self.mask] = np.arange(1, len(self.rows) + 1)
        places = domain.gather(self.geometry.resample(places, domain.geometry))
        return places > 0, places[places > 0] - 1
