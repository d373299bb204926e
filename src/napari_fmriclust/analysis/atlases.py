"""Well-known atlases by name, through nilearn's fetchers. Nothing else here downloads."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.greyordinates import Greyordinates
from ..geometry.space import Space
from ..results.parcellation import Parcellation
from ..results.record import Record
from ..results.storage import MapLike, load

ATLASES = ("yeo7", "yeo17", *(f"schaefer{count}" for count in range(100, 1001, 100)))
# The files call them 7Networks_1 and so on.
_YEO_NAMES = {
    7: "Visual, Somatomotor, Dorsal attention, Ventral attention, Limbic, Frontoparietal, Default",
    17: "Visual A, Visual B, Somatomotor A, Somatomotor B, Dorsal attention A, Dorsal attention B, "
    "Ventral attention A, Ventral attention B, Limbic A, Limbic B, Control C, Control A, "
    "Control B, Temporal parietal, Default C, Default A, Default B",
}
_YEO = (
    "Yeo BTT, Krienen FM, Sepulcre J, et al. (2011). The organization of the human cerebral cortex "
    "estimated by intrinsic functional connectivity. Journal of Neurophysiology 106:1125-1165."
)
_SCHAEFER = (
    "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global parcellation of the human cerebral "
    "cortex from intrinsic functional connectivity MRI. Cerebral Cortex 28:3095-3114."
)
_NAME = re.compile(r"yeo(7|17)|schaefer((?:[1-9]|10)00)(?:x(7|17))?")


def is_atlas_name(path: Path) -> bool:
    """A file goes before an atlas of the same name."""
    return bool(_parsed(str(path))) and not path.is_file()


def file_or_fetched(path: Path, like: Geometry | None = None) -> MapLike:
    return fetch_atlas(str(path), like=like) if is_atlas_name(path) else path


def cited(atlas: Parcellation) -> tuple[str, list[str]]:
    """What a methods text calls an atlas, and the works that this cites. None is guessed."""
    if atlas.record.method:
        return f"{atlas.title}, a map made with napari-fmriclust", []
    works = atlas.record.references
    short = [re.sub(r" .*?\((\d{4})\).*", r" et al., \1", work) for work in works]
    return f"{atlas.title} ({'; '.join(short) or 'CITATION NEEDED'})", works


def fetch_atlas(
    name: str, *, data_dir: str | os.PathLike[str] | None = None, like: Geometry | None = None
) -> Parcellation:
    """An atlas in MNI space with its names and colours, which nilearn downloads the first time.

    Parameters
    ----------
    name : str
        "yeo7" or "yeo17" (Yeo et al., 2011; the liberal mask), or "schaefer100" to "schaefer1000"
        (Schaefer et al., 2018), whose parcels are named by 7 networks, or by 17 as in
        "schaefer200x17".
    data_dir : path, optional
        nilearn's folder of data. By default `NILEARN_DATA`, or else `~/nilearn_data`.
    like : Geometry, optional
        The `geometry` of a map. For a surface, the atlas is sampled where its vertices lie in MNI
        space.

    Returns
    -------
    Parcellation

    Raises
    ------
    InputError
        If the name is unknown, or the atlas is not on disk and cannot be downloaded.

    Examples
    --------
    >>> compare(result, fetch_atlas("yeo7")).named()  # doctest: +SKIP
    """
    if not (parsed := _parsed(name)):
        raise InputError(f"There is no atlas {name!r}; choose from {', '.join(ATLASES)}.")
    fetched = _fetched(parsed, data_dir)
    table = fetched.lut[fetched.lut["index"] > 0]
    labels = table["index"].astype(int).tolist()
    names = _YEO_NAMES[int(parsed[1])].split(", ") if parsed[1] else list(table["name"])
    found = load(Path(fetched.maps))
    atlas = replace(
        found,
        geometry=found.geometry.in_space(Space(fetched.template, named=True)),
        record=Record(references=[_YEO if parsed[1] else _SCHAEFER]),
        title=parsed[0],
        names=dict(zip(labels, names, strict=False)),
        colors=dict(zip(labels, table["color"], strict=True)),
    )
    if not isinstance(like, Greyordinates):
        return atlas
    if cause := like.why_not_in_mni():  # these atlases have no subcortex to fall back on
        raise InputError(f"{atlas.title} cannot be sampled on this surface: {cause}.")
    return atlas.resampled(like)


def _parsed(name: str) -> re.Match[str] | None:
    return _NAME.fullmatch(re.sub(r"[\s_-]", "", name.lower()))


def _fetched(parsed: re.Match[str], data_dir: str | os.PathLike[str] | None) -> Any:
    from nilearn import datasets

    yeo, parcels, networks = parsed.groups()
    options: dict[str, Any] = {"data_dir": data_dir, "verbose": 0}
    try:
        if yeo:
            return datasets.fetch_atlas_yeo_2011(n_networks=int(yeo), **options)
        return datasets.fetch_atlas_schaefer_2018(int(parcels), int(networks or 7), **options)
    except (OSError, ValueError) as error:
        folder = data_dir or datasets.get_data_dirs()[0]
        raise InputError(
            f"{parsed[0]} could not be downloaded to {folder}; check the connection, or give "
            "the atlas as a file, with its table of names."
        ) from error
