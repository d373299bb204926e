"""The subcommands and their arguments."""

from __future__ import annotations

import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ..figures.options import FigureSettings
from ..methods import METHODS
from ..methods.consensus import CombineSettings
from ..settings import Cleaning, Settings
from .options import (
    add_confounds,
    add_mask_and_settings_file,
    add_names,
    add_output,
    add_same_space,
    add_settings,
    add_surface,
    add_target,
)

_ATLASES = "yeo7, yeo17 or schaefer100 to schaefer1000, which nilearn downloads once"
_FITTED = "Labels or their probabilities, or a name such as yeo7."


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fmriclust: error: {message}; see {self.prog} --help.\n")


def build_parser() -> Parser:
    parser = Parser(prog="fmriclust", description="Cluster the voxels or vertices of fMRI runs.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, handler: str = "") -> Parser:
        """`handler` is `module.function` in this folder, and is imported only when it is called."""
        added = subparsers.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=handler or f"commands.{name}")
        return added

    for method in METHODS.values():
        cluster = command(method.name, method.summary, "commands.cluster")
        _add_runs(cluster)
        add_settings(cluster, method.settings)

    combine = command("combine", "Combine label images by consensus.")
    combine.add_argument("labels", nargs="+", type=Path, metavar="LABELS")
    combine.add_argument(
        "--weights", nargs="+", type=float, metavar="W", help="One for each image."
    )
    add_output(combine)
    add_surface(combine)
    add_settings(combine, CombineSettings)

    individual = command("individualize", "Fit an atlas's borders to one person's runs.")
    individual.add_argument("--atlas", type=Path, required=True, metavar="IMG", help=_FITTED)
    add_names(individual, "For the atlas")
    _add_runs(individual)
    add_same_space(individual)
    add_settings(individual, Settings, skipped=("n_clusters", "min_island", "seed"))

    _add_inspect(command("inspect", "Write a map's time series, connectivity and HTML report."))
    _add_compare(command("compare", "Compare a map with another, or with an atlas."))
    _add_edit(command("edit", "Merge, split or discard clusters of a map."))

    moved = command("transform", "Move a raw run's map onto its T1, or into MNI space.")
    moved.add_argument("labels", type=Path, metavar="LABELS")
    moved.add_argument("--to", required=True, choices=("anatomy", "MNI152"))
    add_output(moved, what="The map to write: NAME.nii.gz.")

    figure = command("figure", "Draw a map for print.")
    figure.add_argument("labels", type=Path, metavar="LABELS")
    add_output(figure, "OUT.png", "The figure to write: .png, .svg or .pdf.")
    figure.add_argument("--anatomy", type=Path, metavar="IMG", help="The slices' background.")
    add_names(figure, "For the legend")
    add_surface(figure)
    add_same_space(figure, "Vouch that a volume of unknown space is in MNI space.")
    add_settings(figure, FigureSettings)

    summary = "Cluster every participant of a BIDS folder, raw or prepared."
    _add_batch(command("batch", summary, "batch.batch"))
    study = command("study", "Collect a batch's folder into tables and a report.", "batch.study")
    study.add_argument("output", type=Path, metavar="OUT_DIR", help="The folder of a batch.")
    study.add_argument(
        "--exclude", nargs="+", default=[], metavar="LABEL", help="Leave these participants out."
    )
    demo = command("demo", "Cluster a simulated run, and show it in napari or as a picture.")
    demo.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="Write files here; open no window."
    )
    return parser


def _add_runs(parser: Parser) -> None:
    parser.add_argument("bold", nargs="+", type=Path, metavar="BOLD", help="Runs of one person.")
    add_output(parser)
    parser.add_argument(
        "--probseg", action="store_true", help="Write each label's probabilities, also above 100."
    )
    parser.add_argument(
        "--anatomy", type=Path, metavar="T1", help="The person's own, to register a raw run to."
    )
    add_confounds(parser)
    add_surface(parser)
    add_mask_and_settings_file(parser)


def _add_batch(parser: Parser) -> None:
    add = parser.add_argument
    add("derivatives", type=Path, metavar="DERIVATIVES_DIR")
    add("output", type=Path, metavar="OUT_DIR")
    add(
        "--method", choices=list(METHODS), help="Default: that of the settings file, or modularity."
    )
    add_mask_and_settings_file(parser)
    add("--participant", "--participant-label", nargs="+", metavar="LABEL", help="Only these.")
    add("--task", nargs="+", metavar="LABEL", help="Only these.")
    add("--space", nargs="+", metavar="LABEL", help="Only these; native for runs that name none.")
    add("--exclude", nargs="+", default=[], metavar="ENTITIES", help="Not these: sub-01_run-2.")
    add("--desc", default="preproc", metavar="LABEL", help="Which runs to take. Default: preproc.")
    add("--join-tasks", action="store_true", help="Join a participant's runs of different tasks.")
    add("--reliability", action="store_true", help="Add split-half reliability to the summary.")
    add("--group", action="store_true", help="Cluster everyone's runs into a group atlas.")
    add("--individual", action="store_true", help="Then fit that atlas to each participant.")
    add("--atlas", type=Path, metavar="IMG", help=f"Fit it to each participant. {_FITTED}")
    add(
        "--scheduler", metavar="ADDRESS", help="A running Dask scheduler. Default: a local cluster."
    )
    add("--workers", type=int, metavar="N", help="The most local workers. Default: as many as fit.")
    add("--overwrite", action="store_true", help="Also replace edited maps, and larger groups.")
    add_surface(parser)
    add_same_space(parser)
    add_settings(parser, Settings)
    added = set(Settings.model_fields)
    for method in METHODS.values():
        add_settings(parser, method.settings, skipped=added, title=f"settings of {method.name}")
        added |= set(method.settings.model_fields)


def _add_inspect(parser: Parser) -> None:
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


def _add_compare(parser: Parser) -> None:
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


def _add_edit(parser: Parser) -> None:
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


def _add_cleaning(parser: Parser) -> None:
    add_confounds(parser)
    add_target(parser, "Compare by connectivity with this. Default: the map's own target.")
    add_surface(parser)
    add_same_space(parser)
    add_settings(parser, Cleaning, skipped=("mask_threshold",))


def _range(text: str) -> range:
    if not (found := re.fullmatch(r"(\d{1,4})-(\d{1,4})(?::([1-9]\d*))?", text)):
        raise ArgumentTypeError("give a range such as 2-12, or 50-400:50")
    return range(int(found[1]), int(found[2]) + 1, int(found[3] or 1))
