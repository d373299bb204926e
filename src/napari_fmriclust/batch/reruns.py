"""What a batch does with a map that is already there.

It replaces only what it can prove to be its own, untouched. Anything else is the user's.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from .. import __version__
from ..errors import InputError
from ..geometry.base import Geometry
from ..io.lookup import Lookup, read_lookup
from ..io.outputs import output_paths
from ..io.text import read_json
from ..io.writing import remove_abandoned
from ..results.parcellation import Parcellation
from ..results.record import FORMAT_VERSION, BatchStamp, read_record
from ..results.saving import MEASURED_COLUMNS, check_output, sidecar_content
from ..results.side_files import beside
from ..results.storage import load


def make_unless_finished(
    output: Path,
    geometry: Geometry,
    *,
    facts: Sequence[object],
    make: Callable[[], Parcellation],
    overwrite: bool,
) -> tuple[Parcellation, bool]:
    """The map that `facts` stand for, and whether it was made just now."""
    key, images = _digest([__version__, FORMAT_VERSION, *facts]), output_paths(output, geometry)
    remove_abandoned(output.parent)
    if finished := _finished(output, images, key, overwrite):
        return finished, False
    check_output(output, geometry, [], overwrite=True)
    result = make()
    sidecar = _sidecar_digest(sidecar_content(result, output))
    result.record.batch = BatchStamp(inputs=key, map=_map_digest(result), sidecar=sidecar)
    # Making it took long enough for a user, or another batch, to have been here.
    if finished := _finished(output, images, key, overwrite):
        return finished, False
    result.save(output, overwrite=True)
    return result, True


def _finished(output: Path, images: list[Path], key: str, overwrite: bool) -> Parcellation | None:
    """The earlier map if it still serves, or None if it may be replaced."""
    sidecar, table = beside(output, ".json"), beside(output, ".tsv")
    if not any(map(os.path.lexists, [*images, sidecar, table])):
        return None
    try:
        record = read_record(sidecar)
        if record is None or record.batch is None:
            raise InputError(f"{sidecar.name} is missing, or was not written by a batch.")
        stamp, earlier = record.batch, load(output) if any(map(os.path.lexists, images)) else None
        if earlier and stamp.inputs == key and table.is_file():
            return earlier
        if earlier:
            as_made = _map_digest(earlier) == stamp.map
        else:  # the labels were removed, and the names may still be the user's
            as_made = not table.exists() or stamp.map == _table_digest(
                record.labels_checksum, read_lookup(table, [])
            )
        if not as_made:
            raise InputError("Its labels, names or colours were edited since.")
        if stamp.sidecar not in (None, _sidecar_digest(read_json(sidecar))):
            raise InputError(f"{sidecar.name} was edited since.")
    except InputError as error:
        if not overwrite:
            raise InputError(
                f"The earlier map is kept, unless you move it away or give --overwrite: {error}"
            ) from None
    return None


def _map_digest(result: Parcellation) -> str:
    return _labels_digest(result.checksum, result.label_table.values(), result.columns)


def _table_digest(checksum: str | None, lookup: Lookup) -> str:
    entries = [(name, lookup.colors.get(label, "")) for label, name in sorted(lookup.names.items())]
    columns = {key: cells for key, cells in lookup.columns.items() if key not in MEASURED_COLUMNS}
    return _labels_digest(checksum, entries, columns)


def _labels_digest(
    checksum: str | None,
    entries: Iterable[tuple[str, str]],
    columns: Mapping[str, Mapping[int, str]],
) -> str:
    """Format 1 stored the same digest, so its maps are known as untouched too."""
    filled = [
        (header, label, cell)
        for header, cells in columns.items()
        for label, cell in sorted(cells.items())
        if cell not in ("", "n/a")
    ]
    return _digest([checksum, *entries, *columns, *filled])


def _sidecar_digest(content: Mapping[str, object]) -> str:
    return _digest([{key: value for key, value in content.items() if key != "batch"}])


def _digest(facts: Sequence[object]) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
