"""What each subcommand does. Outputs are checked before the work starts."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import napari_fmriclust as library

from ..analysis.atlases import file_or_fetched
from ..errors import InputError
from ..io.writing import Writer, write_together
from ..pipeline.request import Request
from ..results.probability_atlas import load_atlas
from .options import given_settings
from .output import announce, produce


def cluster(arguments: Namespace) -> None:
    job = _request(arguments).clustering(arguments.command)
    produce(arguments, job.inputs.runs[0].geometry, job.inputs.paths(), job.run)


def individualize(arguments: Namespace) -> None:
    atlas = load_atlas(file_or_fetched(arguments.atlas), arguments.names)
    job = replace(_request(arguments), same_space=arguments.same_space).fitting(atlas)
    produce(arguments, job.inputs.runs[0].geometry, job.inputs.paths(), job.run)


def _request(arguments: Namespace) -> Request:
    return Request(
        bold=arguments.bold,
        mask=arguments.mask,
        confounds=arguments.confounds,
        mask_labels=arguments.mask_labels,
        target=arguments.target,
        anatomy=arguments.anatomy,
        surface=arguments.surface,
        settings=arguments.settings,
        options=given_settings(arguments),
    )


def combine(arguments: Namespace) -> None:
    # The result takes the geometry of the first, and so its meshes.
    first, options = (
        library.load(arguments.labels[0], surface=arguments.surface),
        given_settings(arguments),
    )
    maps = [first, *arguments.labels[1:]]
    produce(
        arguments,
        first.geometry,
        arguments.labels,
        lambda progress: library.combine(maps, arguments.weights, progress=progress, **options),
    )


def transform(arguments: Namespace) -> None:
    found = library.load(arguments.labels)
    produce(
        arguments, found.geometry, found.as_input, lambda _: library.transform(found, arguments.to)
    )


def figure(arguments: Namespace) -> None:
    labels, names = arguments.labels, arguments.names
    written = library.figure(
        library.load(labels, names, surface=arguments.surface) if names else labels,
        arguments.output,
        surface=arguments.surface,
        same_space=arguments.same_space,
        anatomy=arguments.anatomy,
        overwrite=arguments.overwrite,
        progress=True,
        **given_settings(arguments),
    )
    announce([written])


def demo(arguments: Namespace) -> None:
    screen = (
        sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    if screen and not arguments.output:
        from ..viewer.widgets.sample import show_demo

        return show_demo()
    from ..figures.layouts import draw_map

    folder = arguments.output or Path("fmriclust-demo")
    output = folder / "simulated_dseg.nii.gz"
    if output.exists() and _is_edited(library.load(output)):
        raise InputError(f"{output} was edited; move it away, or give another folder with -o.")
    sample = library.simulate()
    result = library.cluster(sample.bold, mask=sample.mask)
    written = result.save(output, overwrite=True)
    picture = draw_map(result)
    run = folder / "simulated_bold.nii.gz"
    files: dict[Path, Writer] = {
        run: sample.bold.to_filename,
        folder / "simulated_dseg.png": lambda at: at.write_bytes(picture),
    }
    write_together(files)
    print(result.summary())
    announce([*written, *files])


def _is_edited(saved: library.Parcellation) -> bool:
    unnamed = replace(saved, names={})
    layout = saved.layout
    added = saved.columns or layout.heading or layout.comments or layout.footing
    return saved.record.edited or bool(added) or saved.label_table != unnamed.label_table
