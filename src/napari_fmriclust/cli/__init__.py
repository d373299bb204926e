"""The `fmriclust` command."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from ..errors import InputError, UnknownSpace
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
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
