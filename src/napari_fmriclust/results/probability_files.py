"""A map's probabilities as a BIDS probseg or, for hundreds of labels, as each item's likeliest."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from isal import isal_zlib

from ..errors import InputError
from ..geometry.base import Geometry
from ..io.outputs import series_files, usual_ending
from ..io.reading import open_image
from ..io.writing import Writer
from ..memory import require_memory
from .labelmap import LabelMap
from .probabilities import PLACES, ProbabilityMaps
from .record import SideFile

MOST_MAPS = 100  # 200 maps of 2 mm voxels take a viewer 700 MB
PROBSEG, LIKELIEST = "_probseg", "_likeliest"


def probseg_path(sidecar: Path, ending: str) -> Path:
    """`x_dseg.json` has `x_probseg`, unless that is how fMRIPrep names a tissue's map."""
    name = sidecar.stem.removesuffix("_dseg")
    apart = "_desc-clusters" if re.search(r"_label-[^_]+$", name) else ""
    return sidecar.with_name(f"{name}{apart}{PROBSEG}{ending}")


def ending_for(geometry: Geometry) -> str:
    return usual_ending(geometry, labels=False).replace(".shape.", ".func.")


def is_probseg(name: str) -> bool:
    return bool(re.search(rf"{PROBSEG}(\.[a-z]+)+$", name))


def holds_probabilities(name: str) -> bool:
    return is_probseg(name) or bool(re.search(rf"{LIKELIEST}(\.[a-z]+)+$", name))


def probability_files(
    found: LabelMap, sidecar: Path, in_full: bool
) -> tuple[SideFile | None, dict[Path, Writer]]:
    """`in_full` asks for a probseg, however many labels there are."""
    maps, numbers = found.probability_maps, found.numbers
    if maps is None or not numbers:
        return None, {}
    ending = ending_for(found.geometry)
    if in_full or len(numbers) <= MOST_MAPS:
        require_memory(4.0 * len(numbers) * len(maps.labels), "A map for each label")
        path, names = probseg_path(sidecar, ending), list(map(found.name_of, numbers))
        columns = list(map(maps.column, numbers))
    else:
        path = sidecar.with_name(f"{sidecar.stem}{LIKELIEST}{ending}")
        names = [f"{what} {at + 1}" for what in ("row", "probability") for at in range(PLACES)]
        # Rows of the TSV, as a float cannot hold every label.
        ranked = maps.relabelled({label: row for row, label in enumerate(numbers, 1)})
        columns = [*ranked.labels.T.astype(np.float32), *ranked.values.T]
    used = maps.rows[maps.rows > 0]
    checksum = checksum_of_maps(column.take(used) for column in columns)
    files = series_files(path, found.geometry, names, columns, maps.rows)
    return SideFile(name=path.name, checksum=checksum), files


def read_probabilities(
    path: Path, checksum: str | None, labels: np.ndarray, geometry: Geometry
) -> ProbabilityMaps | None:
    """Those of a flat map, if the file is still what was saved with it."""
    inside, sums = labels > 0, list[str]()

    def checked(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for frame in frames:
            sums.append(_checksum_of_frame(frame))
            yield frame

    with suppress(InputError):
        image, numbers = open_image(path), np.unique(labels[inside])
        count = len(numbers) if is_probseg(path.name) else 2 * PLACES
        if image.n_frames != count or not image.geometry.same_as(geometry):
            return None
        frames = checked(image.frames(np.flatnonzero(inside)))
        if is_probseg(path.name):
            found = ProbabilityMaps.of_maps(inside, zip(numbers, frames, strict=True))
        else:
            rows, values = np.hsplit(np.nan_to_num(np.column_stack(list(frames))), 2)
            listed = np.append(0, numbers).take(rows.astype(int), mode="clip")
            found = ProbabilityMaps.at(inside, listed, values)
        return found if _joined(sums) == checksum else None
    return None


def checksum_of_maps(frames: Iterable[np.ndarray]) -> str:
    return _joined(map(_checksum_of_frame, frames))


def _checksum_of_frame(frame: np.ndarray) -> str:
    """Zeros do not count, so the labelled items alone give that of the whole image."""
    return f"{isal_zlib.crc32(frame[frame != 0].astype('<f4').tobytes()):08x}"


def _joined(checksums: Iterable[str]) -> str:
    return f"{isal_zlib.crc32(''.join(checksums).encode()):08x}"
