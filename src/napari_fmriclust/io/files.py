"""The paths that users give, and why a file cannot be read."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from isal import isal_zlib

from ..errors import InputError


def user_path(name: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder, as in nibabel and nilearn."""
    return Path(os.path.expanduser(name))  # noqa: PTH111, as Path's raises for ~draft.nii


def require_file(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise InputError(
            f"{path.name} is a link to content that is not here; in a DataLad data set, "
            "fetch it with datalad get."
        )
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with suppress(OSError), path.open("rb") as file:  # its reader will say what is wrong
        if file.read(32).startswith((b"/annex/objects/", b"version https://git-lfs")):
            raise InputError(
                f"{path.name} only points to content that is not here; "
                "fetch it with datalad get, or git lfs pull."
            )


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a reader raises into one sentence. `kind` is what the file should be."""
    require_file(path)
    try:
        yield
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(f"Reading {path.name} needs the package {error.name}.") from error
    except PermissionError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error
    except Exception as error:  # each of nibabel's formats raises errors of its own
        if error.args == ("IJK_TO_DICOM_REAL",):
            raise InputError(
                f"{path.name} is an old AFNI header with no IJK_TO_DICOM_REAL to place its voxels; "
                "convert it with 3dAFNItoNIFTI."
            ) from error
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{path.name} is damaged, is not {kind}, or has the wrong file ending ({reason})."
        ) from error


@contextmanager
def reading_data(name: str) -> Iterator[None]:
    """Likewise for the data of a file whose header was sound."""
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from error
    except (EOFError, OSError, ValueError, zlib.error, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{name} is truncated or damaged.") from error
