"""A 3D or 4D image that is read one frame at a time."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from isal import igzip, igzip_threaded, isal_zlib
from nibabel.openers import ImageOpener

from ..geometry.grid import Grid
from ..memory import require_memory
from ..parallel import has_one_core
from ..progress import Progress, silent
from .files import reading_data
from .image import BrainImage, FileImage

_BLOCK_BYTES = 32_000_000


@dataclass(eq=False, kw_only=True)
class Volume(BrainImage):
    geometry: Grid

    @abstractmethod
    def frame_array(self, index: int = 0) -> np.ndarray:
        """One (x, y, z) frame, as the source stores it."""

    @abstractmethod
    def _stored_frames(self, voxels: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Every frame in turn, flat in Fortran order, or just its values at `voxels`."""

    def frame(self, index: int = 0) -> np.ndarray:
        return self.geometry.from_array(self.frame_array(index))

    def frame_arrays(self) -> Iterator[np.ndarray]:
        return (flat.reshape(self.geometry.shape, order="F") for flat in self._stored_frames())

    def watched_frames(
        self, items: np.ndarray, watch: Callable[[np.ndarray], None]
    ) -> Iterator[np.ndarray]:
        """As `frames`, in a single pass that also shows `watch` each of `frame_arrays`."""

        def stream(wanted: np.ndarray) -> Iterator[np.ndarray]:
            voxels = self._as_stored(wanted)
            for frame in self.frame_arrays():
                watch(frame)
                yield frame.ravel(order="F").take(voxels)

        return self._fingerprinted(stream, items)

    def _stream(self, items: np.ndarray) -> Iterator[np.ndarray]:
        return self._stored_frames(self._as_stored(items))

    def _as_stored(self, items: np.ndarray) -> np.ndarray:
        size, shape = self.geometry.size, self.geometry.shape
        stored = np.arange(size, dtype=np.min_scalar_type(size)).reshape(shape, order="F")
        return self.geometry.from_array(stored)[items].astype(np.intp)


@dataclass(eq=False, kw_only=True)
class ArrayVolume(Volume):
    """Backed by an (x, y, z, t) numpy or dask array."""

    array: Any

    def frame_array(self, index: int = 0) -> np.ndarray:
        return np.asarray(self.array[..., index])

    def _stored_frames(self, voxels: np.ndarray | None = None) -> Iterator[np.ndarray]:
        frame_bytes = self.geometry.size * self.array.dtype.itemsize
        # Reading less than a dask chunk would compute that chunk again and again.
        step = max(1, _BLOCK_BYTES // frame_bytes, getattr(self.array, "chunksize", [1])[-1])
        require_memory(2 * step * frame_bytes, f"One chunk of {self.name}")
        for start in range(0, self.n_frames, step):
            block = np.asarray(self.array[..., start : start + step])
            for frame in np.moveaxis(block, -1, 0):
                flat = frame.ravel(order="F")
                yield flat if voxels is None else flat.take(voxels)

    def identity(self, progress: Progress = silent) -> Hashable:
        parts, count = self._stored_frames(), self.n_frames
        if isinstance(self.array, np.ndarray):
            in_memory_order = self.array.transpose(np.argsort(np.abs(self.array.strides))[::-1])
            parts, count = iter(in_memory_order), len(in_memory_order)
        checksums = []
        for index, part in enumerate(parts):
            progress("Checking for edits", index / count)
            checksums.append(isal_zlib.crc32(np.ascontiguousarray(part).view(np.uint8)))
        layout = getattr(self.array, "strides", None)
        return self.array.shape, str(self.array.dtype), layout, tuple(checksums)


@dataclass(eq=False, kw_only=True)
class FileVolume(Volume, FileImage):
    """Backed by frames that follow each other in a file, compressed or not."""

    _reader: Any = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def _is_gzipped(self) -> bool:
        return self._file.suffix.lower() == ".gz"

    def frame_array(self, index: int = 0) -> np.ndarray:
        if self.n_frames == 1:
            [only] = self.frame_arrays()
            return only
        if index == 0 and self._is_gzipped:  # which spares a job the 40 MB of an index
            return next(self.frame_arrays())
        self._check()
        with self._lock, reading_data(self._file.name):
            # nibabel opens a .gz through indexed_gzip, which remembers where it has been.
            self._reader = self._reader or ImageOpener(str(self._file), keep_open=True)
            self._reader.seek(self.proxy.offset + index * self._frame_bytes)
            return self._read(self._reader, index).reshape(self.geometry.shape, order="F")

    def _stored_frames(self, voxels: np.ndarray | None = None) -> Iterator[np.ndarray]:
        self._check()
        inflating = igzip if has_one_core() else igzip_threaded
        opener: Any = inflating.open if self._is_gzipped else ImageOpener
        with reading_data(self._file.name), opener(str(self._file), "rb") as stream:
            stream.read(self.proxy.offset)
            for index in range(self.n_frames):
                yield self._read(stream, index, voxels)
            # A compressed file's checksum is tested at its end.
            while stream.read(self._frame_bytes):
                pass

    def _read(self, stream: Any, index: int, voxels: np.ndarray | None = None) -> np.ndarray:
        """The next frame. One that ends early raises ValueError."""
        values = np.frombuffer(stream.read(self._frame_bytes), self.proxy.dtype, self.geometry.size)
        return self._scaled(values if voxels is None else values.take(voxels), index)
