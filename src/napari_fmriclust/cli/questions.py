"""The subcommands that take a finished map. Outputs are checked before the work starts."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..analysis import editing
from ..analysis.atlases import cited, file_or_fetched
from ..analysis.comparison import Comparison, NoOverlap
from ..analysis.comparison import compare as compare_maps
from ..errors import InputError
from ..io.tsv import write_tsv
from ..io.writing import check_targets, write_together
from ..pipeline.exporting import export_paths
from ..pipeline.inspecting import Inspection
from ..pipeline.inspecting import inspect as inspect_map
from ..pipeline.preloading import loading_while_reading
from ..progress import Progress, reporting
from ..results.parcellation import Parcellation
from ..results.saving import check_output
from ..results.side_files import beside
from ..results.storage import load
from .options import given_settings
from .output import announce, produce


def inspect(arguments: Namespace) -> None:
    given = [arguments.labels, *arguments.bold, *(arguments.confounds or [])]
    given += filter(None, [arguments.anatomy, arguments.atlas, arguments.names])
    check_targets(export_paths(arguments.output), given, arguments.overwrite)
    names = None if arguments.atlas else arguments.names
    parcellation = load(arguments.labels, names, surface=arguments.surface)
    atlas = arguments.atlas and _atlas(arguments, arguments.atlas, parcellation)
    if atlas:
        with suppress(NoOverlap):  # a nucleus still has fingerprints over the cortex
            parcellation = _compared(arguments, parcellation, atlas).named()
    with reporting(True) as progress:
        torch = parcellation.record.method == "dmon"
        with loading_while_reading(progress, torch=torch, report=True) as reading:
            inspection = _inspected(arguments, parcellation, reading)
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
    parcellation = load(arguments.labels, surface=arguments.surface)
    comparison = _compared(
        arguments, parcellation, _atlas(arguments, arguments.other, parcellation)
    )
    geometry = comparison.first.geometry
    inputs = [*comparison.first.as_input, *comparison.second.as_input]
    # Naming changes no label, so a map of ours may take its own place.
    naming = not (arguments.renumber or arguments.differences)
    spared = [*comparison.first.inputs, *comparison.second.as_input] if naming else [*inputs]
    if arguments.output:
        check_output(arguments.output, geometry, spared, arguments.overwrite)
        taken = [beside(arguments.output, ending).absolute() for ending in (".tsv", ".json")]
        if arguments.overlap and arguments.overlap.absolute() in taken:
            raise InputError(
                f"{arguments.overlap.name} will be a file of the saved map; "
                "give --overlap another name."
            )
    if arguments.overlap:
        _write_overlap(arguments.overlap, comparison, inputs, arguments.overwrite)
        spared.append(arguments.overlap)
    if arguments.output:
        other = comparison.renumbered if arguments.renumber else comparison.difference_map
        produce(arguments, geometry, spared, lambda _: _named(comparison) if naming else other())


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
            return editing.merge(parcellation, arguments.merge)
        if arguments.discard:
            return editing.discard(parcellation, arguments.discard)
        inspection = _inspected(arguments, parcellation, progress)
        if arguments.reassign:
            return inspection.reassign(arguments.reassign, progress=progress)
        label, count = arguments.split
        return inspection.split(label, count, arguments.method, progress=progress)

    inputs = [*parcellation.as_input, *arguments.bold, *(arguments.confounds or [])]
    produce(arguments, parcellation.geometry, inputs, make)


def _inspected(arguments: Namespace, parcellation: Parcellation, progress: Progress) -> Inspection:
    return inspect_map(
        parcellation,
        arguments.bold,
        confounds=arguments.confounds,
        target=arguments.target,
        surface=arguments.surface,
        same_space=arguments.same_space,
        progress=progress,
        **given_settings(arguments),
    )


def _atlas(arguments: Namespace, name: Path, parcellation: Parcellation) -> Parcellation:
    return load(file_or_fetched(name, parcellation.geometry), arguments.names)


def _compared(arguments: Namespace, parcellation: Parcellation, atlas: Parcellation) -> Comparison:
    """Also prints the matches."""
    found = compare_maps(parcellation, atlas, same_space=arguments.same_space)
    print(found)
    print("label  match   Dice  mostly in  share  name")
    for label, match in found.matches.items():
        host, share = found.shares[label]
        name = found.namings[label].name if label in found.namings else "(too mixed, or outside it)"
        print(f"{label:5d}  {match.label:5d}  {match.dice:5.3f}  {host:9d}  {share:5.0%}  {name}")
    return found


def _write_overlap(path: Path, comparison: Comparison, inputs: list[Path], overwrite: bool) -> None:
    protected = [beside(source, ending) for source in inputs for ending in (".tsv", ".json")]
    check_targets([path], [*inputs, *protected], overwrite)
    overlap = comparison.overlap
    header = ["index", *map(str, overlap.columns)]
    rows = zip(overlap.rows, *overlap.counts.T.astype(int), strict=True)
    write_together({path: partial(write_tsv, header=header, rows=rows)}, overwrite=overwrite)
    announce([path])
