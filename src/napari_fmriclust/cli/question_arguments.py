"""The arguments of the subcommands that take a finished map."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path

from ..methods import METHODS
from ..settings import Cleaning
from .options import add_confounds, add_output, add_same_space, add_settings, add_surface

_ATLASES = "yeo7, yeo17 or schaefer100 to schaefer1000, which nilearn downloads once"


def add_inspect(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS")
    add("bold", nargs="+", type=Path, metavar="BOLD")
    add_output(parser, "PREFIX", "What the names of the files start with.")
    add("--anatomy", type=Path, metavar="IMG", help="The report's background.")
    add(
        "--atlas",
        type=Path,
        metavar="IMG",
        help=f"For names and fingerprints: a label image, or {_ATLASES}.",
    )
    add_names(parser, "For the atlas if there is one, or else for LABELS")
    add("--sweep", action="store_true", help="Also try other numbers of clusters.")
    add("--counts", type=_range, metavar="LOW-HIGH[:STEP]", help="Sweep these numbers of clusters.")
    add("--confidence", action="store_true", help="Also write the confidence map.")
    add(
        "--connectivity-maps",
        action=BooleanOptionalAction,
        help="Also write each cluster's correlation with the whole brain. "
        "Default: for a map made by connectivity.",
    )
    _add_cleaning(parser)


def add_compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS")
    add("other", type=Path, metavar="OTHER", help=f"A label image, or {_ATLASES}.")
    add_output(parser, what="Save LABELS again, named after OTHER.", required=False)
    instead = parser.add_mutually_exclusive_group().add_argument
    instead(
        "--renumber", action="store_true", help="Save with OTHER's numbers and colours instead."
    )
    instead("--differences", action="store_true", help="Save only where the two differ instead.")
    add("--overlap", type=Path, metavar="FILE.tsv", help="Write how much each two clusters share.")
    add_names(parser, "For OTHER")
    add_surface(parser)
    add_same_space(parser)


def add_edit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", type=Path, metavar="LABELS")
    add("bold", nargs="*", type=Path, metavar="BOLD", help="Its runs, to split or reassign.")
    add_output(parser)
    edit = parser.add_mutually_exclusive_group(required=True).add_argument
    edit("--merge", nargs="+", type=int, metavar="LABEL", help="Join these into the first.")
    edit("--split", nargs=2, type=int, metavar=("LABEL", "N"), help="Divide a cluster into N.")
    edit("--discard", nargs="+", type=int, metavar="LABEL", help="Leave these out.")
    edit("--reassign", nargs="+", type=int, metavar="LABEL", help="Give these to the others.")
    add("--method", choices=list(METHODS), default="modularity", help="Default: modularity.")
    _add_cleaning(parser)


def add_names(parser: ArgumentParser, whose: str) -> None:
    parser.add_argument(
        "--names",
        type=Path,
        metavar="FILE",
        help=f"{whose}: a lookup table, or one name on each line.",
    )


def _add_cleaning(parser: ArgumentParser) -> None:
    add_confounds(parser)
    parser.add_argument(
        "--target",
        type=lambda name: name if name == "brain" else Path(name),
        metavar="IMG|brain",
        help="Compare by connectivity with this. Default: the target that the map was made with.",
    )
    add_surface(parser)
    add_same_space(parser)
    add_settings(parser, Cleaning, skipped=("mask_threshold",))


def _range(text: str) -> range:
    if not (found := re.fullmatch(r"(\d{1,4})-(\d{1,4})(?::([1-9]\d*))?", text)):
        raise ArgumentTypeError("give a range such as 2-12, or 50-400:50")
    return range(int(found[1]), int(found[2]) + 1, int(found[3] or 1))
