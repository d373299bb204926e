"""Items x components matrices that take half the memory, or none of their own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..parallel import in_parallel
from ..progress import Progress, silent

_CHANNELS, _BLOCK, _LEVELS = 4, 4096, 32_000


class Rows(Protocol):
    """An array, or anything else that gives some of its rows as one."""

    def __len__(self) -> int: ...

    def __getitem__(self, items: slice | np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class PackedRows:
    """Each row as 16-bit multiples of a step of its own. numpy's float16 is far slower to read."""

    levels: np.ndarray
    steps: np.ndarray

    @classmethod
    def smoothing(
        cls,
        rows: np.ndarray,
        smooth: Callable[[np.ndarray], np.ndarray],
        progress: Progress = silent,
    ) -> PackedRows:
        """`smooth(rows)`, a few columns at a time."""
        # No weighted mean of rows is longer than the mean of their lengths.
        steps = np.maximum(smooth(lengths_of(rows)[:, None]), 1e-30) / _LEVELS
        levels = np.empty(rows.shape, np.int16)

        def pack(start: int, _progress: Progress) -> None:
            some = smooth(rows[:, start : start + _CHANNELS])
            some /= steps
            levels[:, start : start + _CHANNELS] = some

        in_parallel(pack, range(0, rows.shape[1], _CHANNELS), progress, "Smoothing")
        return cls(levels, steps[:, 0])

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, items: slice | np.ndarray) -> np.ndarray:
        rows = self.levels[items].astype(np.float32)
        rows *= self.steps[items, None]
        return rows


@dataclass(frozen=True)
class MixedRows:
    """`rows @ mix`, with each row of length 1 if `unit`."""

    rows: Rows
    mix: np.ndarray
    unit: bool

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, items: slice | np.ndarray) -> np.ndarray:
        mixed = self.rows[items] @ self.mix
        if self.unit:
            rescale(mixed, each=True)
        return mixed


def lengths_of(rows: Rows) -> np.ndarray:
    blocks = (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
    squares = np.concatenate([np.einsum("vc,vc->v", block, block) for block in blocks])
    return np.maximum(np.sqrt(squares), 1e-12)


def rescale(rows: np.ndarray | PackedRows, each: bool) -> np.ndarray:
    """Bring each row, or else the longest, to unit length, in place. Gives their old lengths."""
    lengths = lengths_of(rows)
    scaled = rows.steps[:, None] if isinstance(rows, PackedRows) else rows
    scaled /= lengths[:, None] if each else lengths.max()
    return lengths
