"""Where a raw run lies in the MNI template and in the person's T1."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from annotated_types import Interval, Len

from .space import Space

MatrixRow = tuple[float, float, float, float]
Matrix = tuple[MatrixRow, MatrixRow, MatrixRow, MatrixRow]
Length = Annotated[int, Interval(ge=1, le=2048)]
TEMPLATE_SPACE = "MNI152NLin2009aSym"


def as_matrix(array: np.ndarray) -> Matrix:
    first, second, third, last = map(tuple, np.asarray(array, float).round(8).tolist())
    return first, second, third, last


@dataclass(frozen=True)
class Box:
    """A grid, as a record holds it."""

    shape: Annotated[tuple[Length, ...], Len(3, 3)]
    affine: Matrix
    space: Space = field(default_factory=Space)


@dataclass(frozen=True)
class Alignment:
    """A fit that has passed its check."""

    matrix: Matrix  # from the run's RAS+ mm to the target's
    target: Box
    name: str  # the target's
    margin: float  # how many times as well as a wrong fit it matches


@dataclass(frozen=True)
class Registration:
    run: Box  # it holds for these voxels only
    template: Alignment | None = None
    anatomy: Alignment | None = None
    failure: str = ""  # why there is no fit to the template

    def of_anatomy(self) -> Registration:
        """The same as seen from the T1's voxels."""
        assert self.anatomy
        template, back = self.template, np.linalg.inv(self.anatomy.matrix)
        return Registration(
            self.anatomy.target,
            template and replace(template, matrix=as_matrix(np.array(template.matrix) @ back)),
            replace(self.anatomy, matrix=as_matrix(np.eye(4))),
            self.failure,
        )
