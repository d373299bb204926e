"""Keep prepared series for the next run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar, cast

import psutil

Entry = TypeVar("Entry")


class SeriesCache:
    """The most recently used series and registrations, up to a quarter of memory or 2 GB."""

    def __init__(self) -> None:
        self.limit = min(2_000_000_000, psutil.virtual_memory().total // 4)
        self._entries: dict[Hashable, object] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], Entry]) -> Entry:
        with self._lock:
            known = key in self._entries
            entry = cast(Entry, self._entries.pop(key, None))
        entry = entry if known else build()
        with self._lock:
            self._entries[key] = entry
            while self.n_bytes > self.limit:
                del self._entries[next(iter(self._entries))]
        return entry

    def find(self, key: Hashable, kind: type[Entry]) -> Entry | None:
        with self._lock:
            entry = self._entries.get(key)
        return entry if isinstance(entry, kind) else None

    def entries(self) -> dict[Hashable, object]:
        with self._lock:
            return dict(self._entries)

    def update(self, entries: Mapping[Hashable, object]) -> None:
        with self._lock:
            self._entries.update(entries)

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)

    @property
    def n_bytes(self) -> int:
        return sum(getattr(entry, "n_bytes", 0) for entry in self._entries.values())
