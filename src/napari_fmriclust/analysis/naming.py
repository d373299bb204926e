"""What a cluster may be called, from how it lies in an atlas, and the network that this states."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..results.labelmap import LabelMap, default_name

# As in Schaefer's 7Networks_LH_Default_PFC_1.
_NETWORK_IN_NAME = re.compile(r"(?:^|_)[LR]H_([^_\s]+)")
_NUMBER = re.compile(r" \(\d+\)$")
_PARTLY, _AND = "Partly ", " + "
_MOST_MIXED = 3
# A cluster must have this much more of its match than the whole atlas has.
_ABOVE_CHANCE = 0.2


class Naming(NamedTuple):
    name: str
    share: float  # of the cluster, in all that the name lists
    clear: bool  # one label has no rival, and holds most of what the atlas covers of it


def naming(shares: np.ndarray, chance: np.ndarray, names: Sequence[str]) -> Naming | None:
    """From the shares that an atlas's labels hold of a cluster, and of the whole atlas.

    The name lists each label that holds over half as much as the leader.
    """
    order = np.argsort(-shares, kind="stable")
    listed = order[shares[order] > shares.max() / 2]
    share, alone = float(shares[listed].sum()), len(listed) == 1
    needed = chance[listed].sum() + _ABOVE_CHANCE
    # One label can be so large that no cluster could have much more of it.
    if len(listed) > _MOST_MIXED or share / shares.sum() < (min(needed, 0.75) if alone else needed):
        return None
    name, clear = _AND.join(names[at] for at in listed), alone and share > shares.sum() / 2
    if share > 0.5:
        return Naming(name, share, clear)
    return Naming(_PARTLY + name, share, clear) if alone and share >= 0.25 else None


def atlas_name(atlas: LabelMap, label: int) -> str:
    """A label's name or, if it has none, one that says which atlas it is from."""
    short = atlas.title.split("_")[0].removesuffix(".gz").removesuffix(".nii")
    if (name := atlas.name_of(label)) != default_name(label):
        return name
    # The title of one of our own maps starts with its mask or its run.
    return f"{atlas.record.method or short} {label}"


def borrowed(names: dict[int, str], atlas: LabelMap) -> set[int]:
    """The labels whose names are made of the atlas's."""
    known = {atlas_name(atlas, label) for label in atlas.numbers}
    known |= set(map(network_of, known))
    return {
        label
        for label, name in names.items()
        if name in known or known >= {*_NUMBER.sub("", name).removeprefix(_PARTLY).split(_AND)}
    }


def network_of(name: str) -> str:
    """The one network that a name states, or else the name, less a number that sets it apart."""
    stated = set(_NETWORK_IN_NAME.findall(name))
    return stated.pop() if len(stated) == 1 else _NUMBER.sub("", name)


def group_by_network(connectivity: np.ndarray, names: Sequence[str]) -> dict[str, list[int]]:
    """The rows of each network that the names state, with alike rows side by side.

    If the names state none, there is one group with no name, and the connectivity alone orders it.
    """
    groups: dict[str, list[int]] = {}
    for row in _alike_together(connectivity):
        groups.setdefault(network_of(names[row]), []).append(row)
    shared = sum(len(rows) for rows in groups.values() if len(rows) > 1)
    if 2 * shared < len(names) or len(groups) == 1:
        return {"": [row for rows in groups.values() for row in rows]}
    # Clusters that an atlas left unnamed come last, together.
    alone = [name for name, rows in groups.items() if len(rows) == 1]
    if len(alone) > 3:
        others = [groups.pop(name)[0] for name in alone]
        groups["other"] = groups.pop("other", []) + others
    return groups


def _alike_together(connectivity: np.ndarray) -> list[int]:
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    if len(connectivity) < 3:
        return list(range(len(connectivity)))
    distances = squareform(1 - np.nan_to_num(connectivity, nan=-1), checks=False)
    return leaves_list(linkage(distances, "average")).tolist()
