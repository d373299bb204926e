"""An image of any format, as flat frames with a geometry."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from isal import isal_zlib
from nibabel.arrayproxy import ArrayProxy

from ..errors import InputError
from ..geometry.base import Geometry
from ..memory import require_memory
from ..progress import Progress, silent
from .files import reading_data, require_file

_PROBES = 10_000
_WHOLE_RUN = "all-"


def is_blank(frame: np.ndarray) -> bool:
    """Whether a frame is all one value, or NaN: that is how AFNI and others censor."""
    return not np.fmax.reduce(frame, axis=None) > np.fmin.reduce(frame, axis=None)


@dataclass(eq=False, kw_only=True)
class BrainImage(ABC):
    name: str
    geometry: Geometry
    n_frames: int
    paths: list[Path] = field(default_factory=list)  # two, for a pair of hemispheres
    header_t_r: float | None = None  # in seconds, where the header states a unit
    marked_as_labels: bool = False
    label_names: dict[int, str] = field(default_factory=dict)  # that the file itself holds
    label_colors: dict[int, str] = field(default_factory=dict)  # likewise, as #rrggbb
    notes: list[str] = field(default_factory=list)
    _fingerprint: str | None = field(default=None, init=False)

    @abstractmethod
    def frame(self, index: int = 0) -> np.ndarray:
        """One frame, flat."""

    @abstractmethod
    def _stream(self, items: np.ndarray) -> Iterator[np.ndarray]:
        """Every frame in turn, at the items with these indices."""

    @abstractmethod
    def identity(self, progress: Progress = silent) -> Hashable:
        """Changes whenever the data does."""

    @property
    def path(self) -> Path | None:
        """The file beside which to look for sidecars."""
        return self.paths[0] if self.paths else None

    def frames(self, items: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Every frame in turn, flat, or just its values at the items with these indices."""
        return self._fingerprinted(self._stream, items)

    def _fingerprinted(
        self, stream: Callable[[np.ndarray], Iterator[np.ndarray]], items: np.ndarray | None
    ) -> Iterator[np.ndarray]:
        size = self.geometry.size
        items = np.arange(size) if items is None else items
        # Reading a run through gives its fingerprint at no further cost.
        probes = np.random.default_rng(0).choice(size, min(size, _PROBES), replace=False)
        checksum = 0
        wanted = np.concatenate([items, np.sort(probes)])
        for values in stream(wanted):
            checksum = isal_zlib.crc32(values[len(items) :].astype("<f8").tobytes(), checksum)
            yield values[: len(items)]
        self._fingerprint = f"{_WHOLE_RUN}{self.n_frames}-{checksum:08x}"

    def fingerprint(self) -> str:
        """Tells this run from others under any name, by a sample of each of its frames."""
        if self._fingerprint is None:
            for _ in self.frames(np.zeros(0, int)):
                pass
        return str(self._fingerprint)

    def has_fingerprint(self, fingerprint: str) -> bool:
        """Results of format 1 know a run by its length and first frame alone."""
        if fingerprint.startswith(_WHOLE_RUN):
            same_length = fingerprint.startswith(f"{_WHOLE_RUN}{self.n_frames}-")
            return same_length and fingerprint == self.fingerprint()
        checksum = isal_zlib.crc32(next(self.frames()).astype(np.float64).tobytes())
        return fingerprint == f"{self.n_frames}-{checksum:08x}"

    def only_frame(self, role: str) -> np.ndarray:
        if self.n_frames > 1:
            raise InputError(f"{self.name} has {self.n_frames} frames, and {role} must have one.")
        return self.frame()


@dataclass(eq=False, kw_only=True)
class MatrixImage(BrainImage):
    """Backed by a frames x items array."""

    matrix: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, geometry: Geometry, name: str) -> MatrixImage:
        """A single frame."""
        return cls(name=name, geometry=geometry, n_frames=1, matrix=values[None])

    def frame(self, index: int = 0) -> np.ndarray:
        return self.matrix[index]

    def _stream(self, items: np.ndarray) -> Iterator[np.ndarray]:
        return (frame.take(items) for frame in self.matrix)

    def identity(self, progress: Progress = silent) -> Hashable:
        rows = (np.ascontiguousarray(frame).view(np.uint8) for frame in self.matrix)
        return str(self.matrix.dtype), tuple(map(isal_zlib.crc32, rows))


@dataclass(eq=False, kw_only=True)
class FileImage(BrainImage):
    """Backed by a file, of which only the header has been read."""

    proxy: ArrayProxy

    def __post_init__(self) -> None:
        self._file = Path(self.proxy.file_like)  # which may be another than the header's
        self._frame_bytes = self.geometry.size * self.proxy.dtype.itemsize
        require_file(self._file)
        self._opened_as = self._stamp()

    def _stamp(self) -> tuple[int, int]:
        with reading_data(self._file.name):
            status = self._file.stat()
        return status.st_size, status.st_mtime_ns

    def _check(self) -> None:
        """The header was read earlier, and must still be the file's."""
        require_memory(4 * self._frame_bytes, f"One frame of {self.name}")
        if self._stamp() != self._opened_as:
            raise InputError(f"{self._file.name} has changed on disk; open it again.")

    def identity(self, progress: Progress = silent) -> Hashable:
        self._check()
        return self._file.resolve(), self._opened_as, self.proxy.slope, self.proxy.inter

    def _scaled(self, values: np.ndarray, index: int = 0) -> np.ndarray:
        per_frame = getattr(self.proxy, "scaling", None)  # AFNI's
        slope = float(self.proxy.slope if per_frame is None else per_frame[index])
        if slope == 1 and self.proxy.inter == 0:
            return values.astype(values.dtype.newbyteorder("="), copy=False)
        return values.astype(np.float64) * slope + float(self.proxy.inter)
