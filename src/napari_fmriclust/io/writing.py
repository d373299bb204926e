"""Write a set of files whole or not at all, while other processes may write beside them."""

from __future__ import annotations

import os
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ..errors import InputError

Writer = Callable[[Path], object]

_STAGING_PREFIX = ".fmriclust-partial-"
_LOCK_PREFIX = ".fmriclust-lock-"
_LONGEST_WRITE_SECONDS = 24 * 3600
_LONGEST_LOCK_SECONDS = 30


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
    if not overwrite:
        _require_absent(targets)
    for folder in {target.absolute().parent for target in targets}:
        try:
            with _staging(next(path for path in (folder, *folder.parents) if path.exists())):
                pass
        except OSError as error:
            raise InputError(f"The folder {folder} cannot be written: {error.strerror}.") from error


def write_together(
    files: Mapping[Path, Writer],
    *,
    overwrite: bool = True,
    obsolete: Iterable[Path] = (),
    amend: Writer | None = None,
) -> None:
    """Write files of one folder aside, then rename them into place, the last one last.

    Without `overwrite`, a file that another process has saved meanwhile stops them all.
    The `obsolete` files go at the same time. `amend` gets the folder in which all stand aside.
    """
    targets = list(files)
    folder = targets[0].parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _staging(folder) as staging:
            for target, write in files.items():
                write(staging / target.name)
            if amend:
                amend(staging)
            for target in targets:
                with (staging / target.name).open("rb+") as written:
                    os.fsync(written.fileno())
            with locked(folder):
                if not overwrite:
                    _require_absent(targets)
                _swap_in(staging, targets, list(obsolete))
    except OSError as error:
        raise InputError(f"Nothing could be saved in {folder}: {error.strerror}.") from error


@contextmanager
def locked(folder: Path, purpose: str = "renaming") -> Iterator[None]:
    """Keep other processes waiting for a moment.

    Making a folder is atomic on the network file systems that have no `flock`.
    """
    lock, seen, since = folder / f"{_LOCK_PREFIX}{purpose}", 0, 0.0
    while True:
        with suppress(FileExistsError):
            lock.mkdir()
            break
        with suppress(FileNotFoundError):
            # Timed here, since a file server's clock may be far from ours.
            if (made := lock.stat().st_mtime_ns) != seen:
                seen, since = made, time.monotonic()
            elif time.monotonic() - since > _LONGEST_LOCK_SECONDS:
                lock.rmdir()  # its holder was killed
        time.sleep(0.01)
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            lock.rmdir()


def remove_abandoned(folder: Path) -> None:
    """Remove what killed processes were writing in a folder, and nothing of a living one's."""
    for staging in list(folder.glob(f"{_STAGING_PREFIX}*")):
        machine, _, rest = staging.name.removeprefix(_STAGING_PREFIX).partition(".")
        process = rest.partition(".")[0]
        dead = machine == _machine() and process.isdecimal() and not psutil.pid_exists(int(process))
        with suppress(FileNotFoundError):
            if dead or time.time() - staging.stat().st_mtime > _LONGEST_WRITE_SECONDS:
                shutil.rmtree(staging, ignore_errors=True)


def _machine() -> str:
    """The same for processes that can see each other, which those of two containers cannot."""
    namespace = Path("/proc/self/ns/pid")
    container = namespace.stat().st_ino if namespace.exists() else 0
    return f"{zlib.crc32(f'{socket.gethostname()} {container}'.encode()):08x}"


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Not `tempfile`'s folder, whose owner-only access the files would keep on Windows."""
    staging = folder / f"{_STAGING_PREFIX}{_machine()}.{os.getpid()}.{secrets.token_hex(4)}"
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _require_absent(targets: Iterable[Path]) -> None:
    for target in targets:
        if os.path.lexists(target):
            raise InputError(
                f"{target.name} exists; choose another name, or give --overwrite "
                "(in Python, overwrite=True)."
            )


def _swap_in(staging: Path, targets: list[Path], obsolete: list[Path]) -> None:
    """The last file leaves first, so it never stands beside another version's companions."""
    if len(targets) == 1 and not obsolete:
        (staging / targets[0].name).replace(targets[0])  # so that it is never absent
        return
    earlier = staging / secrets.token_hex(4)
    earlier.mkdir()
    leaving = [targets[-1], *obsolete, *reversed(targets[:-1])]
    moves = [(path, earlier / path.name) for path in leaving if os.path.lexists(path)]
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
