"""What each subcommand does. Outputs are checked before the work starts."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import napari_fmriclust as library

from ..analysis.atlases import cited, file_or_fetched
from ..analysis.comparison import Comparison, NoOverlap
from ..errors import InputError
from ..geometry.base import Geometry
from ..io.outputs import output_paths
from ..io.tsv import write_tsv
from ..io.writing import check_targets, write_together
from ..pipeline.request import Request
from ..progress import Progress, reporting
from ..results.parcellation import Parcellation
from ..results.probability_atlas import load_atlas
from ..results.probability_files import ending_for, probseg_path
from ..results.saving import check_output
from ..results.side_files import beside
from ..results.storage import load
from .options import given_settings


def cluster(arguments: Namespace) -> None:
    job = request_of(arguments).clustering(arguments.command)
    _produce(arguments, job.inputs.runs[0].geometry, job.inputs.paths(), job.run)


def individualize(arguments: Namespace) -> None:
    atlas = load_atlas(file_or_fetched(arguments.atlas), arguments.names)
    job = request_of(arguments).fitting(atlas)
    _produce(arguments, job.inputs.runs[0].geometry, job.inputs.paths(), job.run)


def request_of(arguments: Namespace) -> Request:
    """From the arguments that are named as a request's fields."""
    given = {at.name: getattr(arguments, at.name) for at in fields(Request) if at.name in arguments}
    return Request(**given, options=given_settings(arguments))


def combine(arguments: Namespace) -> None:
    # The result takes the geometry of the first, and so its meshes.
    first = load(arguments.labels[0], surface=arguments.surface)
    maps, options = [first, *arguments.labels[1:]], given_settings(arguments)
    _produce(
        arguments,
        first.geometry,
        arguments.labels,
        lambda progress: library.combine(maps, arguments.weights, progress=progress, **options),
    )


def transform(arguments: Namespace) -> None:
    found = load(arguments.labels)
    _produce(
        arguments, found.geometry, found.as_input, lambda _: library.transform(found, arguments.to)
    )


def figure(arguments: Namespace) -> None:
    labels, names = arguments.labels, arguments.names
    written = library.figure(
        load(labels, names, surface=arguments.surface) if names else labels,
        arguments.output,
        surface=arguments.surface,
        same_space=arguments.same_space,
        anatomy=arguments.anatomy,
        overwrite=arguments.overwrite,
        progress=True,
        **given_settings(arguments),
    )
    announce([written])


def inspect(arguments: Namespace) -> None:
    from ..pipeline.exporting import export_paths  # numba, which clustering loads while it reads

    given = [arguments.labels, *arguments.bold, *(arguments.confounds or [])]
    given += filter(None, [arguments.anatomy, arguments.atlas, arguments.names])
    check_targets(export_paths(arguments.output), given, arguments.overwrite)
    names = None if arguments.atlas else arguments.names
    parcellation = load(arguments.labels, names, surface=arguments.surface)
    if atlas := arguments.atlas:
        atlas = load(file_or_fetched(atlas, parcellation.geometry), arguments.names)
        with suppress(NoOverlap):  # a nucleus still has fingerprints over the cortex
            parcellation = _compared(arguments, parcellation, atlas).named()
    with reporting(True) as progress:
        # The report's background is registered only when it is drawn.
        request = replace(request_of(arguments), anatomy=None, progress=progress)
        inspection = library.Inspection(parcellation, request)
        if arguments.sweep or arguments.counts is not None:
            inspection.sweep(arguments.counts, progress)
        written = inspection.export(
            arguments.output,
            anatomy=arguments.anatomy,
            atlas=atlas,
            confidence=arguments.confidence,
            connectivity_maps=arguments.connectivity_maps,
            overwrite=arguments.overwrite,
            progress=progress,
        )
    for findings in filter(None, (inspection.summary(), inspection.last_sweep, inspection.quality)):
        print(findings)
    announce(written)


def compare(arguments: Namespace) -> None:
    if (arguments.renumber or arguments.differences) and not arguments.output:
        option = "--renumber" if arguments.renumber else "--differences"
        raise InputError(f"{option} needs -o, the name under which to save the map.")
    first = load(arguments.labels, surface=arguments.surface)
    other = load(file_or_fetched(arguments.other, first.geometry), arguments.names)
    comparison = _compared(arguments, first, other)
    geometry = comparison.first.geometry
    # Naming changes no label, so a map of ours may take its own place.
    naming = not (arguments.renumber or arguments.differences)
    inputs = [*(first.inputs if naming else first.as_input), *other.as_input]
    if arguments.output:
        check_output(arguments.output, geometry, inputs, arguments.overwrite)
        taken = [beside(arguments.output, ending).absolute() for ending in (".tsv", ".json")]
        if arguments.overlap and arguments.overlap.absolute() in taken:
            raise InputError(
                f"{arguments.overlap.name} will be a file of the saved map; "
                "give --overlap another name."
            )
    if arguments.overlap:
        _write_overlap(arguments.overlap, comparison, arguments.overwrite)
        inputs.append(arguments.overlap)
    if arguments.output:
        make = comparison.renumbered if arguments.renumber else comparison.difference_map
        _produce(arguments, geometry, inputs, lambda _: _named(comparison) if naming else make())


def _named(comparison: Comparison) -> Parcellation:
    """The methods text of a map of ours then says where its names are from."""
    found, (name, works) = comparison.named(), cited(comparison.second)
    if (record := found.record).description and comparison.namings:
        sentence = f" Clusters were named by their overlap with {name}."
        text = record.description.replace(sentence, "") + sentence
        references = list(dict.fromkeys([*record.references, *works]))
        record = record.model_copy(update={"description": text, "references": references})
    return replace(found, record=record)


def edit(arguments: Namespace) -> None:
    parcellation = load(arguments.labels, surface=arguments.surface)
    if (arguments.split or arguments.reassign) and not arguments.bold:
        raise InputError("To split or reassign, give the map's runs after the map.")

    def make(progress: Progress) -> Parcellation:
        if arguments.merge:
            return library.merge(parcellation, arguments.merge)
        if arguments.discard:
            return library.discard(parcellation, arguments.discard)
        inspection = library.Inspection(
            parcellation, replace(request_of(arguments), progress=progress)
        )
        if arguments.reassign:
            return inspection.reassign(arguments.reassign, progress=progress)
        label, count = arguments.split
        return inspection.split(label, count, arguments.method, progress=progress)

    inputs = [*parcellation.as_input, *arguments.bold, *(arguments.confounds or [])]
    _produce(arguments, parcellation.geometry, inputs, make)


def _compared(arguments: Namespace, parcellation: Parcellation, atlas: Parcellation) -> Comparison:
    """Also prints the matches."""
    found = library.compare(parcellation, atlas, same_space=arguments.same_space)
    print(found)
    print("label  match   Dice  mostly in  share  name")
    for label, match in found.matches.items():
        host, share = found.shares[label]
        name = found.namings[label].name if label in found.namings else "(too mixed, or outside it)"
        print(f"{label:5d}  {match.label:5d}  {match.dice:5.3f}  {host:9d}  {share:5.0%}  {name}")
    return found


def _write_overlap(path: Path, comparison: Comparison, overwrite: bool) -> None:
    inputs = [*comparison.first.as_input, *comparison.second.as_input]
    protected = [beside(source, ending) for source in inputs for ending in (".tsv", ".json")]
    check_targets([path], [*inputs, *protected], overwrite)
    overlap = comparison.overlap
    header = ["index", *map(str, overlap.columns)]
    rows = zip(overlap.rows, *overlap.counts.T.astype(int), strict=True)
    write_together({path: partial(write_tsv, header=header, rows=rows)}, overwrite=overwrite)
    announce([path])


def demo(arguments: Namespace) -> None:
    screen = (
        sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    if screen and not arguments.output:
        from ..viewer.widgets.sample import show_demo

        return show_demo()
    folder = arguments.output or Path("fmriclust-demo")
    output = folder / "simulated_dseg.nii.gz"
    if output.exists() and _is_edited(load(output)):
        raise InputError(f"{output} was edited; move it away, or give another folder with -o.")
    sample = library.simulate()
    result = library.cluster(sample.bold, mask=sample.mask)
    written = result.save(output, overwrite=True)
    run = folder / "simulated_bold.nii.gz"
    write_together({run: sample.bold.to_filename})
    picture = library.figure(result, folder / "simulated_dseg.png", overwrite=True)
    print(result.summary())
    announce([*written, run, picture])


def _is_edited(saved: Parcellation) -> bool:
    unnamed = replace(saved, names={})
    layout = saved.layout
    added = saved.columns or layout.heading or layout.comments or layout.footing
    return saved.record.edited or bool(added) or saved.label_table != unnamed.label_table


def _produce(
    arguments: Namespace,
    geometry: Geometry,
    inputs: list[Path],
    make: Callable[[Progress], Parcellation],
) -> None:
    """Make a map on `geometry`, and save it as `--output`, but never over one of the `inputs`."""
    probseg = probseg_path(beside(arguments.output, ".json"), ending_for(geometry))
    others = output_paths(probseg, geometry, labels=False)
    check_output(arguments.output, geometry, inputs, arguments.overwrite, others)
    with reporting(True) as progress:
        result = make(progress)
    result = replace(result, inputs=result.inputs + inputs)
    in_full = getattr(arguments, "probseg", False)
    written = result.save(arguments.output, overwrite=arguments.overwrite, probseg=in_full)
    print(result.summary())
    announce(written)


def announce(written: Iterable[Path]) -> None:
    print(f"Wrote {', '.join(map(str, written))}")
