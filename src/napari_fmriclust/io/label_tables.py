"""The tables of names and colours inside CIFTI, GIFTI and FreeSurfer label files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .image import MatrixImage

# Each label's name, and its colour as #rrggbb.
LabelTable = Mapping[int, tuple[str, str]]
# The same as the formats hold it: red, green, blue and alpha from 0 to 1.
StoredTable = Mapping[int, tuple[str, Sequence[float | None]]]
WRITTEN_BY_US = {"GeneratedBy": "napari-fmriclust"}
# Also with a side or a part, as in lh.unknown and in mris_divide_parcellation's unknown_part1.
_WALL = re.compile(
    r"medial[ _.-]?wall|^(ctx[_-])?(([lr]h?|left|right)[_. -])?"
    r"(\?\?\?|unknown|background|corpuscallosum)([_. -]?(part|div|sub)?\d+|[_. -][lr]h?)*$",
    re.I,
)


def with_distinct_names(table: LabelTable) -> LabelTable:
    """For columns and legends: a name that repeats gains its label."""
    uses = Counter(name for name, _ in table.values())
    return {
        label: (f"{name} ({label})" if uses[name] > 1 else name, color)
        for label, (name, color) in table.items()
    }


def is_background(name: str) -> bool:
    return bool(_WALL.search(name)) or name.lower() in ("", "unassigned")


def is_ours(metadata: Mapping[str, str]) -> bool:
    return WRITTEN_BY_US.items() <= dict(metadata).items()


def from_stored(
    keys: np.ndarray, stored: StoredTable, metadata: Mapping[str, str]
) -> tuple[np.ndarray, LabelTable]:
    """Labels with 0 on the medial wall, which atlases often give a key, and their table."""
    # In a file of ours, "unknown" is what a user called a cluster.
    ours = is_ours(metadata)
    wall = [key for key, (name, _) in stored.items() if _WALL.search(name) and not ours]
    labels = np.where(np.isin(keys, wall) | ~(keys > 0), 0, keys)
    used = set(np.unique(labels).tolist()) - {0}
    return labels, {
        int(key): (name, _hexadecimal(color))
        for key, (name, color) in stored.items()
        if key in used
    }


def labelled(image: MatrixImage, table: LabelTable) -> MatrixImage:
    return replace(
        image,
        marked_as_labels=True,
        label_names={label: name for label, (name, _) in table.items() if name},
        label_colors={label: color for label, (_, color) in table.items() if color},
    )


def to_stored(table: LabelTable) -> dict[int, tuple[str, tuple[float, ...]]]:
    """Workbench takes labels of one name to be one label, so such names gain their number."""
    stored: dict[int, tuple[str, tuple[float, ...]]] = {0: ("???", (0.0, 0.0, 0.0, 0.0))}
    for label, (name, color) in with_distinct_names(table).items():
        channels = [channel / 255 for channel in bytes.fromhex(color[1:])]
        # XML cannot hold control characters.
        stored[label] = re.sub(r"[\x00-\x1f]", " ", name), (*channels, 1.0)
    return stored


def _hexadecimal(color: Sequence[float | None]) -> str:
    """Nothing for a colour that lacks a channel."""
    channels = np.array(color[:3], float)
    if not np.isfinite(channels).all():
        return ""
    return "#" + np.rint(255 * channels.clip(0, 1)).astype("u1").tobytes().hex()
