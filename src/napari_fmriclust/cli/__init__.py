"""The `fmriclust` command."""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence

from ..errors import InputError
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    from . import commands

    # nibabel logs each header field that it mends, which would bury our one sentence.
    logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)
    try:
        return getattr(commands, arguments.handler)(arguments) or 0
    except (InputError, OSError, MemoryError) as error:
        print(f"fmriclust: error: {str(error) or 'Out of memory.'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fmriclust: cancelled.", file=sys.stderr)
        return 130
