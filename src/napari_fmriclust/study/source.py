"""The way from a batch's folder back to the folder of its runs."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from platformdirs import user_cache_path

from ..errors import InputError
from ..io.text import read_json, write_json
from ..io.writing import locked, write_together

DESCRIPTION, _LINKS, _RUNS = "dataset_description.json", "DatasetLinks", "runs"


def note_sources(folder: Path, sources: Iterable[Path]) -> None:
    """Note where the runs are, as relative links, so that both folders can move together.

    One through the root would spell out the absolute path, so that stays in the user's cache.
    """
    with locked(folder := folder.resolve(), "description"):
        for source in map(Path.resolve, sources):
            if any(source.is_relative_to(above) for above in folder.parents[:-1]):
                _add_link(folder / DESCRIPTION, Path(os.path.relpath(source, folder)))
            else:
                with suppress(InputError):  # a home that cannot be written
                    _add_link(_private(folder), source)


def _add_link(path: Path, source: Path) -> None:
    content, link = read_json(path) if path.exists() else {}, quote(source.as_posix())
    if isinstance(links := content.get(_LINKS, {}), dict) and link not in _ours(links):
        name = next(name for at in count(1) if (name := f"{_RUNS}{at}") not in links)
        write_together(
            {path: partial(write_json, content=content | {_LINKS: links | {name: link}})}
        )


def _private(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]
    return user_cache_path("napari-fmriclust") / "sources" / f"{name}.json"


def sources_of(folder: Path) -> list[Path]:
    """Those that are still there, the latest first."""
    links = []
    for path in _private(folder), folder / DESCRIPTION:
        with suppress(InputError, AttributeError):
            links += _ours(read_json(path).get(_LINKS, {}))
    paths = ((folder / unquote(link)).resolve() for link in reversed(links))
    return list(filter(Path.is_dir, paths))


def _ours(links: dict[str, Any]) -> list[str]:
    return [str(link) for name, link in links.items() if re.fullmatch(rf"{_RUNS}\d+", name)]


def without_folders(message: str) -> str:
    return re.sub(r"(?<![\w*])(?:[A-Za-z]:)?[/\\](?:[^/\\:;,]+[/\\])+", "", message)


def first_file(paths: Iterable[Path]) -> Path | None:
    return next(filter(Path.is_file, paths), None)
