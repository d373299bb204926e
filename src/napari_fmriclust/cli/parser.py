"""The command's arguments. Those for settings are made from the settings classes."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from ..methods import METHODS
from ..methods.consensus import CombineSettings
from ..settings import Cleaning, Options, Settings, choices_of

_SETTING = "setting:"


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fmriclust: error: {message}; see {self.prog} --help.\n")


def given_settings(arguments: Namespace) -> dict[str, Any]:
    """Only those typed, so that they override a settings file and nothing else does."""
    typed = {key: value for key, value in vars(arguments).items() if key.startswith(_SETTING)}
    return {
        key.removeprefix(_SETTING): None if value == "unset" else value
        for key, value in typed.items()
    }


def build_parser() -> Parser:
    parser = Parser(prog="fmriclust", description="Cluster the voxels of fMRI runs.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, handler: str = "") -> Parser:
        added = subparsers.add_parser(name, help=summary, description=summary)
        added.set_defaults(handler=handler or name)
        return added

    for method in METHODS.values():
        cluster = command(method.name, method.summary, "cluster")
        _add_runs(cluster)
        _add_settings(cluster, method.settings)

    combine = command("combine", "Combine label images by consensus.")
    combine.add_argument("labels", nargs="+", type=Path, metavar="LABELS")
    combine.add_argument(
        "--weights", nargs="+", type=float, metavar="W", help="One for each image."
    )
    _add_output(combine)
    _add_settings(combine, CombineSettings)

    individual = command("individualize", "Fit an atlas's borders to one person's runs.")
    individual.add_argument("--atlas", type=Path, required=True, metavar="IMG")
    _add_runs(individual)
    _add_settings(individual, Settings, skipped=("n_clusters", "min_island", "seed"))

    inspect = command("inspect", "Write a map's time series, connectivity and HTML report.")
    inspect.add_argument("labels", type=Path, metavar="LABELS")
    inspect.add_argument("bold", nargs="+", type=Path, metavar="BOLD")
    _add_output(inspect, "PREFIX", "What the names of the files start with.")
    _add_confounds(inspect)
    inspect.add_argument("--anatomy", type=Path, metavar="IMG", help="The report's background.")
    inspect.add_argument("--atlas", type=Path, metavar="IMG", help="Name the clusters after this.")
    inspect.add_argument("--sweep", action="store_true", help="Also try other numbers of clusters.")
    inspect.add_argument("--confidence", action="store_true", help="Also write the confidence map.")
    _add_settings(inspect, Cleaning, skipped=("mask_threshold",))

    compare = command("compare", "Compare a map with another, or with an atlas.")
    compare.add_argument("labels", type=Path, metavar="LABELS")
    compare.add_argument("other", type=Path, metavar="OTHER")
    _add_output(compare, what="Save LABELS again, named after OTHER.", required=False)
    compare.add_argument(
        "--renumber", action="store_true", help="Save with OTHER's numbers and colours instead."
    )
    for each in inspect, compare:
        each.add_argument(
            "--names",
            type=Path,
            metavar="FILE",
            help="The atlas's names: a dseg.tsv, or one on each line.",
        )
        each.add_argument(
            "--same-space", action="store_true", help="Vouch that an unknown space is the other's."
        )

    _add_batch(command("batch", "Cluster every participant of an fMRIPrep folder."))
    demo = command("demo", "Cluster a simulated run, and show it in napari or as a picture.")
    demo.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="Write files here; open no window."
    )
    return parser


def _add_output(
    parser: Parser,
    name: str = "OUT.nii.gz",
    what: str = "The label image to write.",
    required: bool = True,
) -> None:
    parser.add_argument("-o", "--output", type=Path, required=required, metavar=name, help=what)
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier result.")


def _add_confounds(parser: Parser) -> None:
    parser.add_argument(
        "--confounds",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="A table for each run.",
    )


def _add_runs(parser: Parser) -> None:
    parser.add_argument("bold", nargs="+", type=Path, metavar="BOLD", help="4D runs of one person.")
    _add_output(parser)
    _add_confounds(parser)
    _add_mask_and_settings_file(parser)


def _add_mask_and_settings_file(parser: Parser) -> None:
    parser.add_argument(
        "--mask", type=Path, metavar="IMG", help="Binary, labels or probabilities, on any grid."
    )
    parser.add_argument(
        "--settings", type=Path, metavar="FILE.json", help="Saved with a map or from a widget."
    )


def _add_batch(parser: Parser) -> None:
    add = parser.add_argument
    add("derivatives", type=Path, metavar="DERIVATIVES_DIR")
    add("output", type=Path, metavar="OUT_DIR")
    add(
        "--method", choices=list(METHODS), help="Default: that of the settings file, or modularity."
    )
    _add_mask_and_settings_file(parser)
    add("--participant", "--participant-label", nargs="+", metavar="LABEL", help="Only these.")
    add("--task", nargs="+", metavar="LABEL", help="Only these.")
    add("--space", nargs="+", metavar="LABEL", help="Only these; native for runs that name none.")
    add("--exclude", nargs="+", default=[], metavar="ENTITIES", help="Not these: sub-01_run-2.")
    add("--desc", default="preproc", metavar="LABEL", help="Which runs to take. Default: preproc.")
    add("--join-tasks", action="store_true", help="Join a participant's runs of different tasks.")
    add("--reliability", action="store_true", help="Add split-half reliability to the summary.")
    add("--group", action="store_true", help="Combine the maps into a group atlas.")
    add("--individual", action="store_true", help="Then fit that atlas to each participant.")
    add("--atlas", type=Path, metavar="IMG", help="Fit this atlas to each participant instead.")
    add(
        "--scheduler", metavar="ADDRESS", help="A running Dask scheduler. Default: a local cluster."
    )
    add("--workers", type=int, metavar="N", help="The most local workers. Default: as many as fit.")
    add("--overwrite", action="store_true", help="Also replace edited maps, and larger groups.")
    _add_settings(parser, Settings)


def _add_settings(parser: Parser, kind: type[Options], skipped: tuple[str, ...] = ()) -> None:
    group = parser.add_argument_group("settings")
    for name, field in sorted(kind.model_fields.items(), key=lambda item: item[0] != "n_clusters"):
        if name in skipped:
            continue
        how: dict[str, Any] = {"metavar": "|".join(choices_of(field)) or "N"}
        if field.annotation is bool:
            how = {"action": BooleanOptionalAction}
        default = (
            {True: "on", False: "off"}[field.default] if field.annotation is bool else field.default
        )
        text = field.description or ""
        text += "" if default is None else f" Default: {default}."
        group.add_argument(
            "--" + name.replace("_", "-"), dest=_SETTING + name, default=SUPPRESS, help=text, **how
        )
