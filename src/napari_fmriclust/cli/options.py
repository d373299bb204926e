"""Arguments that several subcommands have. Those for settings are made from their classes."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any, get_args

from ..settings import Options, choices_of

_SETTING = "setting:"


def given_settings(arguments: Namespace) -> dict[str, Any]:
    """Only those typed, so that they override a settings file and nothing else does."""
    typed = {key: value for key, value in vars(arguments).items() if key.startswith(_SETTING)}
    return {
        key.removeprefix(_SETTING): None if value == "unset" else value
        for key, value in typed.items()
    }


def add_surface(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--surface",
        nargs="+",
        type=_path,
        metavar=("LEFT", "RIGHT"),
        help="The meshes of surface data. Default: those beside it, or its template's.",
    )


def add_same_space(
    parser: ArgumentParser, what: str = "Vouch that an unknown space is the other's."
) -> None:
    parser.add_argument("--same-space", action="store_true", help=what)


def add_output(
    parser: ArgumentParser,
    name: str = "OUT",
    what: str = "The map to write: NAME.nii.gz, NAME.dlabel.nii or NAME.label.gii, as the data.",
    required: bool = True,
) -> None:
    kind = str if name == "PREFIX" else Path  # a Path would drop a folder's last slash
    parser.add_argument("-o", "--output", type=kind, required=required, metavar=name, help=what)
    parser.add_argument("--overwrite", action="store_true", help="Replace an earlier result.")


def add_confounds(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--confounds",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="A table for each run.",
    )


def add_mask_and_settings_file(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--mask", type=_path, metavar="IMG", help="Binary, labels or probabilities, on any grid.")
    add("--mask-labels", nargs="+", metavar="LABEL", help="Only these of it, by number or name.")
    add_target(parser, "Cluster the mask by its connectivity with this, or the rest of the brain.")
    add("--settings", type=Path, metavar="FILE.json", help="Saved with a map or from a widget.")


def add_target(parser: ArgumentParser, what: str) -> None:
    def target(name: str) -> Path | str:
        return name if name == "brain" else _path(name)

    parser.add_argument("--target", type=target, metavar="IMG|brain", help=what)


def _path(name: str) -> Path:
    """A batch's workers may start in another folder."""
    return Path(name).absolute()


def add_names(parser: ArgumentParser, whose: str) -> None:
    what = f"{whose}: a lookup table, or one name on each line."
    parser.add_argument("--names", type=Path, metavar="FILE", help=what)


def add_settings(
    parser: ArgumentParser,
    kind: type[Options],
    skipped: Collection[str] = (),
    title: str = "settings",
) -> None:
    group = parser.add_argument_group(title)
    for name, field in sorted(kind.model_fields.items(), key=lambda item: item[0] != "n_clusters"):
        if name in skipped:
            continue
        placeholder = "TEXT" if str in get_args(field.annotation) else "N"
        how: dict[str, Any] = {"metavar": "|".join(choices_of(field)) or placeholder}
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
