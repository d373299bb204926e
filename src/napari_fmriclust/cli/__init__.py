"""The `fmriclust` command."""

from __future__ import annotations

import gc
import logging
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from ..errors import InputError, UnknownSpace
from ..heap import keep_one_heap

# Collecting after every 700 new objects, as is usual, slows the large imports by a fifth.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def run() -> int:
    """`main`, for a process that does nothing else."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # An import holds Python's lock for 5 ms at a time, and the reading beside it asks very often.
    sys.setswitchinterval(1e-4)
    keep_one_heap()
    status = main()
    gc.freeze()  # collecting the libraries at exit takes 0.3 s, and 0.7 s with torch
    return status


def main(argv: Sequence[str] | None = None) -> int:
    from .parser import build_parser

    arguments = build_parser().parse_args(argv)
    module, _, function = arguments.handler.partition(".")

    if isinstance(sys.stdout, TextIOWrapper):  # a name may have letters that its encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    # nibabel logs each header field that it mends, which would bury our one sentence.
    logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return getattr(import_module(f".{module}", __name__), function)(arguments) or 0
    except UnknownSpace as error:
        print(f"fmriclust: error: {str(error)[:-1]}, with --same-space.", file=sys.stderr)
        return 1
    except (InputError, OSError, MemoryError) as error:
        print(f"fmriclust: error: {str(error) or 'Out of memory.'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fmriclust: cancelled.", file=sys.stderr)
        return 130


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"fmriclust: warning: {message}", file=sys.stderr)
