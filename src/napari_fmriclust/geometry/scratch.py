"""Working memory that goes back to the system as soon as it is dropped."""

from __future__ import annotations

import mmap

import numpy as np


def scratch_matrix(rows: int, columns: int) -> np.ndarray:
    """Of float32. malloc would keep up to 32 MB each, which a method's larger arrays cannot use."""
    memory = mmap.mmap(-1, max(4 * int(rows) * int(columns), 4))
    return np.frombuffer(memory, np.float32, rows * columns).reshape(rows, columns)
