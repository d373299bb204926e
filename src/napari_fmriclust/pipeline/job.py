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
from ..results.record import Provenance, Record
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
        return self.run_on(series, progress)

    def run_on(self, series: Series, progress: Progress = silent) -> Parcellation:
        from ..methods.applying import apply_method

        if self.atlas is not None:
            return self._fitted(self.atlas, series, progress)
        found = apply_method(self.method, series, self.settings, progress, checked=True)
        progress("Scoring", 0)
        return to_parcellation(self.method.name, self.inputs, self.settings, series, found)

    def join(
        self, store: Store, name: str, series: Series, cache: SeriesCache, progress: Progress
    ) -> None:
        """Put the person whose runs this would cluster among a group's."""
        from ..group.member import Member
        from ..methods.applying import apply_method

        count = None
        if not isinstance(self.settings.n_clusters, int):
            count = int(apply_method(self.method, series, self.settings, progress).labels.max()) + 1
        store.put(Member.of(name, self.inputs, series, count), series, self.settings, cache)

    def _fitted(self, atlas: Parcellation, series: Series, progress: Progress) -> Parcellation:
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
            others = without(atlas, series, self.settings, progress)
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
        result = to_parcellation(self.method.name, self.inputs, settings, series, found, numbers)
        left_out = result.record.left_out
        left_out["outside the atlas"] = left_out.pop("on small islands")
        if not atlas.geometry.same_as(result.geometry):  # so an unknown space was vouched for
            result = replace(result, geometry=confirmed(result.geometry, atlas.geometry))
        return replace(result, names=atlas.names, colors=atlas.colors, columns=atlas.columns)


def method_fitting(atlas: Parcellation, geometry: Geometry) -> Method:
    """The method that fits an atlas, by its probabilities if it has any, to runs on `geometry`."""
    from ..algorithms.mixture import Probabilities
    from ..methods.atlas import fitting

    there = atlas.resampled(geometry)
    if maps := there.probability_maps:
        return fitting(there.values, Probabilities(maps.labels, maps.values), maps.rows)
    return fitting(there.values)


@one_blas_thread()
def to_parcellation(
    method: str,
    inputs: Inputs,
    settings: Settings,
    series: Series,
    found: Clustering,
    numbers: np.ndarray | None = None,
) -> Parcellation:
    """Score a clustering and put it on the run's grid, numbered from 1 or by `numbers`."""
    from ..results.scores import ClusterSums

    scores = ClusterSums(series, found.labels)
    numbers = np.arange(1, len(scores.sizes) + 1) if numbers is None else numbers
    splits = scores.tree(settings.contiguous) if found.splits is None else found.splits
    provenance, figures = Provenance.apart_from({"region": inputs.region, **found.figures})
    record = Record(
        method=method,
        settings=settings.model_dump(),
        seed=settings.seed,
        runs=list(series.reports),
        mask_source=inputs.region or series.mask_source,
        target="mask" if isinstance(inputs.target, BrainImage) else inputs.target,
        left_out={**series.left_out, "on small islands": int((found.labels < 0).sum())},
        provenance=provenance,
        figures={"modularity": scores.modularity(), "homogeneity": scores.homogeneity(), **figures},
        description=found.description,
        references=found.references,
        notes=[*inputs.notes, *series.notes, *found.notes],
        splits=[(int(numbers[parent]), int(numbers[child])) for parent, child in splits],
    )
    labels = series.domain.scatter(np.append(numbers, 0).astype(np.int32)[found.labels])
    result = Parcellation(
        labels, series.geometry, record, confounds=list(inputs.confounds), inputs=inputs.paths()
    )
    if found.probabilities is not None:
        maps = ProbabilityMaps.on(series.domain, found.probabilities, numbers)
        result = replace(result, probability_maps=maps)
    if found.agreement is not None:
        result = replace(result, agreement_values=series.domain.scatter(found.agreement))
    if inputs.mask and series.requested_mask is not None:
        result = replace(result, mask=series.requested_mask)
    if isinstance(inputs.target, BrainImage):
        result = replace(result, target_mask=inputs.target.frame() > 0)
    return result
