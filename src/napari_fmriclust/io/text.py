"""Text and JSON files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import reading


def read_text(path: Path) -> str:
    """Text in the encodings that spreadsheets write."""
    from bs4.dammit import UnicodeDammit

    with reading(path, "text"):
        content = path.read_bytes() or b"\n"  # it would log an empty file as undecodable
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path.name} is not plain text; export it as CSV or TSV.")
    return text


def read_json(path: Path) -> dict[str, Any]:
    with reading(path, "text"):
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path.name} must hold a JSON object.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
