"""Write a set of files whole or not at all."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from ..errors import InputError

STAGING_PREFIX = ".fmriclust-partial-"
Writer = Callable[[Path], object]


def check_targets(targets: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work, files that cannot or must not be written."""
    inputs = [path for path in inputs if path.exists()]
    targets = list(targets)
    for target in targets:
        if target.is_dir():
            raise InputError(f"{target} is a folder; give a file name.")
        if target.exists() and any(target.samefile(path) for path in inputs):
            raise InputError(
                f"{target.name} is an input and is never replaced; choose another name."
            )
    for target in targets:
        if target.exists() and not overwrite:
            raise InputError(
                f"{target.name} exists; choose another name, or give --overwrite "
                "(in Python, overwrite=True)."
            )
    for folder in {target.absolute().parent for target in targets}:
        try:
            nearest = next(path for path in (folder, *folder.parents) if path.exists())
            tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=nearest).cleanup()
        except OSError as error:
            raise InputError(f"The folder {folder} cannot be written: {error.strerror}.") from error


def write_together(files: Mapping[Path, Writer]) -> None:
    """Write files of one folder aside, then rename them into place, the last one last."""
    folder = next(iter(files)).parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=folder) as staging:
            for target, write in files.items():
                write(Path(staging, target.name))
                with Path(staging, target.name).open("rb+") as written:
                    os.fsync(written.fileno())
            _swap_in(Path(staging), list(files))
    except OSError as error:
        raise InputError(f"Nothing could be saved in {folder}: {error.strerror}.") from error


def _swap_in(staging: Path, targets: list[Path]) -> None:
    """The last file leaves first, so it never stands beside another version's companions."""
    earlier = Path(tempfile.mkdtemp(dir=staging))
    moves = [(target, earlier / target.name) for target in reversed(targets) if target.exists()]
    moves += [(staging / target.name, target) for target in targets]
    done = []
    try:
        for source, destination in moves:
            source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        raise
