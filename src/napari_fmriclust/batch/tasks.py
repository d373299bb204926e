"""What a worker does: make one map and save it, unless it is already there."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache as once
from functools import partial
from pathlib import Path

from ..analysis.atlases import file_or_fetched
from ..analysis.overlap import Overlap
from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.greyordinates import Greyordinates
from ..group.store import Store
from ..io.bids import sidecars
from ..io.image import BrainImage
from ..pipeline.discovery import Subject, anatomy_for, have_confounds
from ..pipeline.request import Request
from ..results.parcellation import Parcellation
from ..results.probability_atlas import load_atlas
from ..results.record import record_if_sound
from ..results.side_files import beside
from ..results.storage import load
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs
from ..signals.preparation import prepare
from ..signals.series import Series
from ..study.signals import save_signals
from .outcome import Outcome
from .reruns import make_unless_finished

UNREAD = "The runs of some of its people were not read."


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """What is the same for every participant."""

    request: Request  # without runs
    method: str
    reliability: bool = False
    overwrite: bool = False
    given: Sequence[Path] = ()  # files of the whole batch, which may lie among its own maps

    @classmethod
    def of(
        cls, request: Request, method: str | None, subjects: Sequence[Subject], atlas: Path | None
    ) -> Recipe:
        """Refuses what would serve no participant."""
        request = replace(request, confounds_required=have_confounds(subjects))
        request.check_files()
        given = (request.mask, request.target, request.settings, atlas)
        return cls(
            request=replace(request, settings=request.stored),  # read once, for all
            method=request.choose(method)[0].name,
            given=[path.absolute() for path in given if isinstance(path, Path)],
        )

    def cluster(
        self, runs: list[Path], store: Store | None, output: Path, cache: SeriesCache
    ) -> Outcome:
        """If the runs are read, the person is also put in a group's `store`."""
        job, progress = self._for(runs, cache).clustering(self.method), self.request.progress
        read = once(partial(prepare, job.inputs, job.settings, progress, cache))

        def make() -> Parcellation:
            from ..methods.applying import apply_method  # numba, which the command itself is spared

            series = read()
            result = job.run_on(series, progress)
            if self.reliability:
                halves = (apply_method(job.method, half, job.settings) for half in series.halves())
                result.figures["split_half_ari"] = Overlap(*(at.labels for at in halves)).ari()
            if store:
                with suppress(InputError):  # reported when the group asks for them
                    job.join(store, output.name, progress, cache, series)
            return result

        stamps = self._stamps(job.inputs)
        facts = [self.method, job.settings.model_dump(), self.reliability, stamps]
        outcome = self._attend(output, job.inputs.runs[0].geometry, facts, make, read)
        return replace(outcome, inputs=stamps)

    def join(self, runs: list[Path], store: Store, own: Path, cache: SeriesCache) -> Outcome:
        """Put a person in the store whose `own` map was finished earlier."""
        job = self._for(runs, cache).clustering(self.method)
        job.join(store, own.name, self.request.progress, cache)
        return Outcome(own, "skipped")

    def group(
        self,
        people: list[Outcome],
        chosen: set[str],
        store: Store,
        atlas_path: Path | None,
        output: Path,
        _: SeriesCache,
    ) -> Outcome:
        """From the `people`'s own maps. `chosen` names all that were asked for, failed ones too."""
        earlier = record_if_sound(beside(output, ".json"))
        members = earlier.provenance.maps if earlier else []
        if not self.overwrite and (absent := [name for name in members if name not in chosen]):
            raise InputError(
                f"The earlier atlas holds {len(members)} maps, and this batch leaves out "
                f"{absent[0].split('_')[0]}; run everyone, fit that atlas with --atlas, "
                "or give --overwrite."
            )
        method, settings = self.request.choose(self.method)
        atlas = load_atlas(file_or_fetched(atlas_path)) if atlas_path else None
        names = [each.output.name for each in people]
        inputs = [each.inputs for each in people]
        facts = [method.name, settings.model_dump(), names, inputs, atlas and _atlas_facts(atlas)]

        def make() -> Parcellation:
            from ..group.maps import group_map

            if not all(map(store.has, names)):
                raise InputError(UNREAD)
            vouched, progress = self.request.same_space, self.request.progress
            return group_map(
                store, names, method, settings, atlas=atlas, same_space=vouched, progress=progress
            )

        geometry = load(people[0].output, surface=self.request.surface).geometry
        return self._attend(output, geometry, facts, make)

    def individualize(
        self,
        runs: list[Path],
        atlas_path: Path,
        stored: tuple[Store, str] | None,
        output: Path,
        cache: SeriesCache,
    ) -> Outcome:
        """`stored` says where, and as whom, the person's cleaned runs may be waiting."""
        if stored:
            stored[0].restore(stored[1], cache)
        fitting = self._for(runs, cache).fitting(file_or_fetched(atlas_path))
        progress = self.request.progress
        assert fitting.atlas is not None
        stamps = self._stamps(fitting.inputs)
        facts = [fitting.settings.model_dump(), stamps, _atlas_facts(fitting.atlas)]
        geometry = fitting.inputs.runs[0].geometry
        read = once(partial(prepare, fitting.inputs, fitting.settings, progress, cache))
        return self._attend(
            output, geometry, facts, lambda: fitting.run_on(read(), progress, cache), read
        )

    def _for(self, runs: list[Path], cache: SeriesCache) -> Request:
        return replace(self.request, bold=runs, anatomy=anatomy_for(runs), cache=cache)

    def _attend(
        self,
        output: Path,
        geometry: Geometry,
        facts: Sequence[object],
        make: Callable[[], Parcellation],
        read: Callable[[], Series] | None = None,
    ) -> Outcome:
        """`read` gives the series of a person's map."""
        result, made = make_unless_finished(
            output, geometry, facts=facts, make=make, inputs=self.given, overwrite=self.overwrite
        )
        if read:
            save_signals(result, output, read)
        return Outcome.of_map(output, result, made)

    def _stamps(self, inputs: Inputs) -> list[object]:
        """All that tells these inputs from others, short of reading them."""
        stored = self.request.stored
        paths = [
            *inputs.paths(),
            *(sidecar for run in inputs.runs if run.path for sidecar in sidecars(run.path)),
            *(stored.side_paths() if stored else []),
        ]
        # A file that is not fetched is named by whatever comes to read it.
        present = {path: path.stat() for path in paths if path.exists()}
        files = [(path.name, stat.st_size, stat.st_mtime_ns) for path, stat in present.items()]
        target = inputs.target.name if isinstance(inputs.target, BrainImage) else inputs.target
        return [*files, inputs.region, target, *_mesh_facts(inputs.runs[0].geometry)]


def _mesh_facts(geometry: Geometry) -> list[int]:
    """By content, as a mesh may be given, found beside the runs or made of two files."""
    cortices = geometry.cortices if isinstance(geometry, Greyordinates) else ()
    return [
        zlib.crc32(part.tobytes())
        for cortex in cortices
        if (mesh := cortex.known_mesh)
        for part in (mesh.points, mesh.faces, cortex.anatomy.medial_wall)
        if part is not None
    ]


def _atlas_facts(atlas: Parcellation) -> list[object]:
    """All that a map takes from it."""
    maps = atlas.probability_maps
    chances = maps and zlib.crc32(maps.of_own(atlas.values).tobytes())
    return [atlas.checksum, chances, atlas.names, atlas.colors, atlas.columns]
