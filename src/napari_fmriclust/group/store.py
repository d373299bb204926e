"""Where people wait, on disk, between the reading of their runs and their individual maps."""

from __future__ import annotations

import hashlib
import pickle
import shutil
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..io.writing import staging_in
from ..signals.cache import SeriesCache
from ..signals.series import Series

if TYPE_CHECKING:
    from ..settings import Settings
    from .member import Evidence, Member

# Of all people's cleaned series together. The runs of any further people are read a second time.
_MOST_BYTES = 50e9


@dataclass(frozen=True)
class Store:
    """A folder that only this job writes, and that is removed after it."""

    folder: Path
    room: float = 0  # in bytes, for the people's cleaned series

    def put(self, member: Member, series: Series, settings: Settings, cache: SeriesCache) -> None:
        """`cache` holds the series, and all else that was found while reading the runs."""
        from ..methods.stages import features_and_components
        from .member import Evidence

        taken = sum(path.stat().st_size for path in self.folder.glob("*.person"))
        has_room = 0 < cache.n_bytes <= self.room - taken
        kept = cache.entries(), series, settings, features_and_components(series, settings)
        self._write(member.name, member, Evidence.of(series, settings), kept if has_room else None)

    def add(self, name: str, entries: dict[Hashable, object]) -> None:
        """More for the person's cache."""
        self._write(f"more of {name}", entries)

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def member(self, name: str) -> Member:
        return self._read(name, 0)

    def evidence(self, name: str) -> Evidence:
        return self._read(name, 1)

    def restore(self, name: str, cache: SeriesCache) -> None:
        """Take a person out. The cache gets what it held then, if there was room for that."""
        from ..methods.stages import remember_features

        if self.has(name) and (kept := self._read(name, 2)):
            entries, series, settings, found = kept
            remember_features(series, settings, *found)
            cache.update(entries)
        if self.has(more := f"more of {name}"):
            cache.update(self._read(more, 0))
        self._path(name).unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self.folder / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.person"

    def _write(self, name: str, *parts: object) -> None:
        partial = self._path(name).with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)  # writes shared arrays once
                for part in parts:
                    pickler.dump(part)
        except OSError as error:
            raise InputError(
                f"The people's features cannot be kept in {self.folder.parent}: {error.strerror}."
            ) from error
        partial.replace(self._path(name))

    def _read(self, name: str, part: int) -> Any:
        with self._path(name).open("rb") as file:
            unpickler = pickle.Unpickler(file)
            return [unpickler.load() for _ in range(part + 1)][part]


@contextmanager
def temporary_store(parent: Path, individual: bool) -> Iterator[Store]:
    """With room for the people's series, if each will get an `individual` map."""
    with staging_in(parent) as staging:
        (folder := staging / "people").mkdir(0o700)  # a pickle runs whatever is put in it
        room = min(shutil.disk_usage(folder).free / 2, _MOST_BYTES)
        yield Store(folder, room if individual else 0)
