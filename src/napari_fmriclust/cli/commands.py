"""What each subcommand does. Outputs are checked before the work starts."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import napari_fmriclust as library

from ..errors import InputError, UnknownSpace
from ..io.outputs import image_files
from ..io.writing import Writer, check_targets, write_together
from ..pipeline.clustering import Job
from ..progress import reporting
from ..results.parcellation import Parcellation
from ..results.saving import check_output
from ..signals.inputs import Inputs
from .parser import given_settings


def _produce(
    arguments: Namespace, inputs: Iterable[Path | None], make: Callable[[], Parcellation]
) -> None:
    protected = [path for path in inputs if path]
    check_output(arguments.output, protected, arguments.overwrite)
    result = make()
    result = replace(result, inputs=result.inputs + protected)
    written = result.save(arguments.output, overwrite=arguments.overwrite)
    print(result.summary())
    _announce(written)


def _announce(written: list[Path]) -> None:
    print(f"Wrote {', '.join(map(str, written))}")


def cluster(arguments: Namespace) -> None:
    job = Job.plan(
        arguments.bold,
        arguments.command,
        arguments.mask,
        arguments.confounds,
        arguments.settings,
        given_settings(arguments),
    )

    def make() -> Parcellation:
        with reporting(True) as progress:
            return job.run(progress)

    _produce(arguments, [*job.inputs.paths(), arguments.settings], make)


def combine(arguments: Namespace) -> None:
    options = given_settings(arguments)
    _produce(
        arguments,
        arguments.labels,
        lambda: library.combine(arguments.labels, arguments.weights, **options),
    )


def individualize(arguments: Namespace) -> None:
    given = {name: getattr(arguments, name) for name in ("mask", "confounds", "settings")}
    paths = Inputs.open(arguments.bold, arguments.mask, arguments.confounds).paths()
    _produce(
        arguments,
        [*paths, arguments.atlas, arguments.settings],
        lambda: library.individualize(
            arguments.bold, arguments.atlas, **given, **given_settings(arguments)
        ),
    )


def _compare(arguments: Namespace, other: Path) -> library.Comparison:
    try:
        return library.compare(
            arguments.labels, library.load(other, arguments.names), same_space=arguments.same_space
        )
    except UnknownSpace as error:
        raise InputError(f"{str(error).removesuffix('.')}, with --same-space.") from None


def _print_matches(comparison: library.Comparison) -> None:
    print(comparison)
    print("label  match   Dice  name")
    for label, match in comparison.matches.items():
        name = comparison.second.names.get(match.label, "")
        print(f"{label:5d}  {match.label:5d}  {match.dice:5.3f}  {name}")


def compare(arguments: Namespace) -> None:
    if arguments.renumber and not arguments.output:
        raise InputError("--renumber needs -o, the name under which to save the map.")
    comparison = _compare(arguments, arguments.other)
    _print_matches(comparison)
    if arguments.output:
        make = comparison.renumbered if arguments.renumber else comparison.named
        _produce(arguments, [arguments.labels, arguments.other], make)


def inspect(arguments: Namespace) -> None:
    from ..figures.export import export_paths

    prefix = arguments.output
    confidence = prefix.with_name(f"{prefix.name}_confidence.nii.gz")
    inputs = [
        arguments.labels,
        *arguments.bold,
        *(arguments.confounds or []),
        arguments.anatomy,
        arguments.atlas,
    ]
    targets = export_paths(prefix) + [confidence] * arguments.confidence
    check_targets(targets, filter(None, inputs), arguments.overwrite)
    labels = arguments.labels
    if arguments.atlas:
        comparison = _compare(arguments, arguments.atlas)
        _print_matches(comparison)
        labels = comparison.named()
    with reporting(True) as progress:
        inspection = library.inspect(
            labels,
            arguments.bold,
            confounds=arguments.confounds,
            progress=progress,
            **given_settings(arguments),
        )
        if arguments.sweep:
            inspection.sweep(progress=progress)
        sure = inspection.confidence(progress) if arguments.confidence else None
        inspection.export(
            prefix, anatomy=arguments.anatomy, overwrite=arguments.overwrite, progress=progress
        )
        if sure is not None:
            geometry = inspection.series.geometry
            write_together(image_files(confidence, geometry.from_array(sure), geometry))
    for findings in filter(None, (inspection.summary(), inspection.last_sweep, inspection.quality)):
        print(findings)
    _announce(targets)


def batch(arguments: Namespace) -> int:
    from ..batch.discovery import find_subjects
    from ..batch.study import Study

    subjects = find_subjects(
        arguments.derivatives,
        {"sub": arguments.participant, "task": arguments.task, "space": arguments.space},
        arguments.desc,
        arguments.join_tasks,
        arguments.exclude,
    )
    study = Study.plan(
        subjects,
        arguments.derivatives,
        arguments.output,
        method=arguments.method,
        mask=arguments.mask,
        settings=arguments.settings,
        options=given_settings(arguments),
        reliability=arguments.reliability,
        overwrite=arguments.overwrite,
    )
    outcomes = study.run(
        arguments.scheduler,
        arguments.workers,
        group=arguments.group,
        individual=arguments.individual,
        atlas=arguments.atlas,
        announce=lambda outcome: print(
            outcome, file=sys.stderr if outcome.failed else sys.stdout, flush=True
        ),
    )
    failed = sum(outcome.failed for outcome in outcomes)
    print(f"{len(outcomes) - failed} of {len(outcomes)} maps are done; see {study.summary_path}")
    return int(failed > 0)


def demo(arguments: Namespace) -> None:
    screen = (
        sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    if screen and not arguments.output:
        from ..viewer.sample import show_demo

        return show_demo()
    from ..figures.report import png
    from ..figures.slices import draw_slices
    from ..io.reading import open_volume
    from ..simulation import template

    folder = arguments.output or Path("fmriclust-demo")
    sample = library.simulate()
    result = library.cluster(sample.bold, mask=sample.mask)
    written = result.save(folder / "simulated_dseg.nii.gz", overwrite=True)
    picture = png((10, 5.2), draw_slices, result, open_volume(template()[0]))
    run = folder / "simulated_bold.nii.gz"
    files: dict[Path, Writer] = {
        run: sample.bold.to_filename,
        folder / "simulated_dseg.png": lambda at: at.write_bytes(picture),
    }
    write_together(files)
    print(result.summary())
    _announce([*written, *files])
