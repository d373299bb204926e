"""Notice changes to a map's layer, make them, and undo them.

A Labels layer has napari's own history, which holds its painting too, so edits go there.
What napari has no history of is kept here: a surface's maps, and any layer's names.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from isal import isal_zlib
from napari.layers import Labels, Layer

from ...results.parcellation import Parcellation
from ..layers.origin import layers_of, origin_of
from ..layers.sources import source_of
from ..layers.updating import set_map, set_names

Direction = Literal["undo", "redo"]
_OPPOSITE: dict[Direction, Direction] = {"undo": "redo", "redo": "undo"}
_MOST_MAPS = 100


@dataclass
class _History:
    # The maps to go back and forward to, the next one last.
    maps: dict[Direction, list[Parcellation]] = field(default_factory=lambda: defaultdict(list))
    shown: Parcellation | None = None
    # Likewise, by the checksum of the labels that were named.
    names: dict[tuple[Direction, int], list[dict[int, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )


_HISTORIES: WeakKeyDictionary[Layer, _History] = WeakKeyDictionary()


def state_of(layer: Layer) -> tuple[object, ...]:
    """Differs after any change to a map's labels, names, colours or place.

    napari has no event for undo, nor for writing into the array.
    """
    state: list[object] = [origin_of(layer).parcellation]
    for part in layers_of(layer):
        if isinstance(part, Labels):
            names = list(map(str, part.features.get("name", [])))
            place = *part.scale, *part.translate, part.affine.affine_matrix.tobytes()
            state += [place, id(part.data), _checksum(part), id(part.colormap), names]
    return tuple(state)


def rename(layer: Layer, before: Parcellation, after: Parcellation) -> None:
    """Put other names on a layer."""
    history, labels = _history_of(layer), _checksum(layer)
    changed = [label for label in after.names if before.name_of(label) != after.name_of(label)]
    if changed:
        history.names["undo", labels].append({label: before.name_of(label) for label in changed})
        history.names["redo", labels].clear()
    set_names(layer, after)


def note(layer: Layer, parcellation: Parcellation) -> None:
    """Remember the map that a surface now shows, whose subcortex may have been painted."""
    if isinstance(layer, Labels):
        return
    history = _history_of(layer)
    if history.shown and not np.array_equal(history.shown.values, parcellation.values):
        history.maps["undo"] = [*history.maps["undo"], history.shown][-_MOST_MAPS:]
        history.maps["redo"] = []
    history.shown = parcellation


def step(layer: Layer, direction: Direction) -> bool:
    """Gives whether there was anything to undo or redo."""
    history, labels = _history_of(layer), _checksum(layer)
    if history.names[direction, labels]:
        names, now = history.names[direction, labels].pop(), source_of(layer).parcellation()
        history.names[_OPPOSITE[direction], labels].append({at: now.name_of(at) for at in names})
        set_names(layer, replace(now, names=now.names | names))
        return True
    if isinstance(layer, Labels):
        (layer.undo if direction == "undo" else layer.redo)()
        return _checksum(layer) != labels or not isinstance(layer.data, np.ndarray)
    note(layer, now := source_of(layer).parcellation())
    if not history.maps[direction]:
        return False
    target = history.maps[direction].pop()
    history.maps[_OPPOSITE[direction]].append(now)
    history.shown = replace(target, names=target.names | now.names)
    set_map(layer, history.shown)
    return True


def _history_of(layer: Layer) -> _History:
    return _HISTORIES.setdefault(layer, _History())


def _checksum(layer: Layer) -> int:
    """Of a map's labels, unless they are not in memory."""
    labels = layer.data if isinstance(layer, Labels) else source_of(layer).parcellation().values
    if not isinstance(labels, np.ndarray):
        return 0
    return isal_zlib.crc32(np.ascontiguousarray(labels.ravel("K")).view(np.uint8))
