"""A checked request to cluster or to fit an atlas, and the map that it makes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.atlases import cited
from ..errors import InputError
from ..geometry.base import Geometry
from ..geometry.matching import confirmed
from ..group.store import Store
from ..io.image import BrainImage
from ..methods.base import Clustering, Method
from ..parallel import one_blas_thread
from ..progress import Progress, silent
from ..results.parcellation import Parcellation
from ..results.probabilities import ProbabilityMaps
from ..results.record import Record
from ..settings import Settings
from ..signals.cache import SeriesCache
from ..signals.inputs import Inputs
from ..signals.preparation import prepare
from ..signals.series import Series
from .preloading import loading_while_reading


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    method: Method
    settings: Settings
    atlas: Parcellation | None = None  # that the method fits

    def run(self, progress: Progress = silent, cache: SeriesCache | None = None) -> Parcellation:
        with loading_while_reading(progress, torch=self.settings.trains_a_network) as reading:
            series = prepare(self.inputs, self.settings, reading, cache)
        return self.run_on(series, progress, cache)

    def run_on(
        self, series: Series, progress: Progress = silent, cache: SeriesCache | None = None
    ) -> Parcellation:
        from ..methods.applying import apply_method

        if self.atlas is not None:
            return self._fitted(self.atlas, series, progress, cache)
        found = apply_method(self.method, series, self.settings, progress, checked=True)
        progress("Scoring", 0)
        return self._scored(series, found, np.arange(found.labels.max() + 1) + 1)

    def join(
        self,
        store: Store,
        name: str,
        progress: Progress,
        cache: SeriesCache,
        series: Series | None = None,
    ) -> None:
        """Put the person among a group's. Their runs are read, unless these are their `series`."""
        from ..group.member import Member
        from ..methods.applying import apply_method

        series, count = series or prepare(self.inputs, self.settings, progress, cache), None
        if not isinstance(self.settings.n_clusters, int):
            count = int(apply_method(self.method, series, self.settings, progress).labels.max()) + 1
        store.put(Member.of(name, self.inputs, series, count), series, self.settings, cache)

    def _fitted(
        self, atlas: Parcellation, series: Series, progress: Progress, cache: SeriesCache | None
    ) -> Parcellation:
        """The map keeps the atlas's numbers, names and colours."""
        from ..analysis.own_fit import NO_GAIN, beats_atlas, gain_over
        from ..group.learning import has_learned_from, without
        from ..methods.applying import apply_method

        assert self.method.atlas is not None
        numbers = np.setdiff1d(series.domain.gather(self.method.atlas), [0])
        if not numbers.size:
            run = self.inputs.runs[0]
            raise InputError(f"{atlas.title} labels no voxel of the mask of {run.name}.")
        method, left_out_of_prior = self.method, ""
        if has_learned_from(atlas, series):
            others = without(atlas, series, self.settings, progress, cache)
            # Other runs of this study would give another group map too.
            lasting = atlas.record.figures.get("lasting") or 1
            method = replace(method_fitting(others, series.geometry), lasting=lasting)
            left_out_of_prior = " The person's own part was first taken out of the prior."
        found = apply_method(method, series, self.settings, progress, checked=True)
        name, works = cited(atlas)
        description = f"{found.description} The atlas was {name}.{left_out_of_prior}"
        found = replace(found, description=description, references=[*found.references, *works])
        found.figures["atlas"] = atlas.checksum
        given = series.domain.gather(self.method.atlas)
        found.figures.update(gain_over(given, found.halves or [], series, progress))
        if not beats_atlas(found.figures):
            found.notes.append(f"The map is little more than {atlas.title}: {NO_GAIN}.")
        if absent := len(np.setdiff1d(atlas.values, [0, *numbers])):
            found.notes.append(f"{absent} of the atlas's clusters lie outside the mask.")
        settings = Settings.taken_from({**dict(self.settings), "n_clusters": len(numbers)})
        result = replace(self, settings=settings)._scored(series, found, numbers)
        left_out = result.record.left_out
        left_out["outside the atlas"] = left_out.pop("on small islands")
        if not atlas.geometry.same_as(result.geometry):  # so an unknown space was vouched for
            result = replace(result, geometry=confirmed(result.geometry, atlas.geometry))
        return replace(result, names=atlas.names, colors=atlas.colors, columns=atlas.columns)

    @one_blas_thread()
    def _scored(self, series: Series, found: Clustering, numbers: np.ndarray) -> Parcellation:
        """Put a clustering on the run's geometry, under these `numbers`, with its record."""
        from ..results.scores import ClusterSums

        inputs, settings, domain = self.inputs, self.settings, series.domain
        scores, chances = ClusterSums(series, found.labels), found.probabilities
        target = inputs.target if isinstance(inputs.target, BrainImage) else None
        fit = {"modularity": scores.modularity(), "homogeneity": scores.homogeneity()}
        splits = scores.tree(settings.contiguous) if found.splits is None else found.splits
        figures = {**fit, "region": inputs.region, **found.figures}
        record = Record.of(
            replace(found, figures=figures, notes=[*inputs.notes, *series.notes, *found.notes]),
            self.method.name,
            settings,
            runs=list(series.reports),
            mask_source=inputs.region or series.mask_source,
            target="mask" if isinstance(inputs.target, BrainImage) else inputs.target,
            left_out={**series.left_out, "on small islands": int((found.labels < 0).sum())},
            splits=[(int(numbers[parent]), int(numbers[child])) for parent, child in splits],
        )
        return Parcellation(
            domain.scatter(np.append(numbers, 0).astype(np.int32)[found.labels]),
            series.geometry,
            record,
            probability_maps=chances and ProbabilityMaps.on(domain, chances, numbers),
            agreement_values=None if found.agreement is None else domain.scatter(found.agreement),
            mask=series.requested_mask if inputs.mask else None,
            target_mask=target.frame() > 0 if target else None,
            confounds=list(inputs.confounds),
            inputs=inputs.paths(),
        )


def method_fitting(atlas: Parcellation, geometry: Geometry) -> Method:
    """The method that fits an atlas, by its probabilities if it has any, to runs on `geometry`."""
    from ..algorithms.mixture import Probabilities
    from ..methods.atlas import fitting

    there = atlas.resampled(geometry)
    if maps := there.probability_maps:
        return fitting(there.values, Probabilities(maps.labels, maps.values), maps.rows)
    return fitting(there.values)
