"""From a file's name to its text, or the reason why there is none."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..errors import InputError

_ANNEX_POINTER = b"/annex/objects/"


def require_file(path: Path) -> None:
    """Refuse a name that has no content behind it, such as a file that DataLad has not fetched."""
    if path.is_symlink() and not path.exists():
        if "annex" not in path.readlink().parts:
            raise InputError(f"{path.name} is a link to a file that is not there.")
    elif not path.is_file():
        raise InputError(f"There is no file {path}.")
    elif _read_bytes(path, len(_ANNEX_POINTER)) != _ANNEX_POINTER:
        return
    raise InputError(f"The content of {path.name} has not been fetched; run datalad get on it.")


def read_text(path: Path) -> str:
    """Text in the encodings that spreadsheets write."""
    from bs4.dammit import UnicodeDammit

    require_file(path)
    content = UnicodeDammit(_read_bytes(path), user_encodings=["utf-8", "cp1252"])
    text = content.unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path.name} is not plain text; export it as CSV or TSV.")
    return text


def read_json(path: Path) -> dict[str, Any]:
    require_file(path)
    try:
        content = json.loads(_read_bytes(path))
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path.name} must hold a JSON object.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _read_bytes(path: Path, count: int = -1) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
