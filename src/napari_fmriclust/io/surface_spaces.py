"""Which template a surface file is on, as far as its name and its number of vertices tell."""

from __future__ import annotations

import re

from ..geometry.space import Space
from .bids import entities

FSAVERAGE5_VERTICES = 10242
# The template that most files of so many vertices are on, and TemplateFlow's den- for them.
DENSITIES = {
    642: ("fsaverage3", "1k"),
    2562: ("fsaverage4", "3k"),
    FSAVERAGE5_VERTICES: ("fsaverage5", "10k"),
    32492: ("fsLR", "32k"),
    40962: ("fsaverage6", "41k"),
    59292: ("fsLR", "59k"),
    163842: ("fsaverage", "164k"),
}
# How the HCP, FreeSurfer, CBIG and others write a space in a name that is not BIDS's.
_SPELLINGS = {
    r"fs(?:average)?[_-]?LR(?:\d+k)?": "fsLR",
    r"fs(?:average|avg|a)(\d?)(?![_-]?(?:LR|sym))": r"fsaverage\1",
    r"fsaverage[_-]?sym": "fsaverageSym",
    r"onavg": "onavg",
    r"fsnative|(?<=\.)(?:native|self)(?=\.)": "fsnative",
}


def stated_space(name: str) -> str | None:
    named = entities(name)
    if stated := named.get("space") or named.get("tpl"):
        return stated
    found = {
        match.expand(space)
        for pattern, space in _SPELLINGS.items()
        for match in re.finditer(rf"(?<![a-z])(?:{pattern})(?![a-z0-9])", name, re.I)
    }
    return found.pop() if len(found) == 1 else None


def surface_space(name: str, n_vertices: int) -> Space:
    """The space in a file's name, or else the usual one, which the data has yet to bear out."""
    stated = stated_space(name)
    usual, _ = DENSITIES.get(n_vertices, (None, None))
    return Space(stated or usual, entities(name).get("sub"), named=bool(stated))
