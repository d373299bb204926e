"""From inputs to cleaned series, by way of the cache."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.matching import require_same_items
from ..io.tables import Table
from ..memory import require_memory
from ..parallel import one_blas_thread
from ..preprocess.stage import preprocess
from ..progress import Progress, silent
from ..settings import Cleaning
from .assembly import UNUSABLE, Assembly
from .cache import SeriesCache
from .features.connectivity import Surroundings, sum_products
from .inputs import Inputs
from .masks.masking import Mask, MaskChoice, automatic_mask, with_margin
from .masks.tissue import has_no_air, shares_signal
from .planning import Plan, plan_run
from .series import RunReport, Series, memory_needed

# No brain fills less of its grid than this.
_LEAST_BRAIN_SHARE = 0.15


@one_blas_thread()
def prepare(
    inputs: Inputs,
    settings: Cleaning,
    progress: Progress = silent,
    cache: SeriesCache | None = None,
    *,
    items: np.ndarray | None = None,
    recorded: Sequence[RunReport] = (),
) -> Series:
    """The cleaned series of the mask's items.

    Given `items`, a flat mask, it has those instead, cleaned just as the mask's would be. A run
    that is among the `recorded` ones keeps the frames that it kept then. With a target, the series
    has the courses that stand in for it.
    """
    progress("Checking the input", 0)
    n_frames = sum(run.n_frames for run in inputs.runs)
    least = inputs.runs[0].geometry.size * _LEAST_BRAIN_SHARE
    bounded = (inputs.mask or items is not None) and inputs.target != "brain"
    require_memory(memory_needed(least, 0 if bounded else n_frames), "Clustering these runs")
    inputs = preprocessed(inputs, settings, progress, cache)
    found = inputs.companions(settings)
    if not inputs.confounds and any(files.confounds for files in found):
        inputs.require_confounds(found)
    tables: Sequence[Table | None] = inputs.confounds or [None] * len(found)
    plans = [plan_run(*each, settings) for each in zip(inputs.runs, tables, found, strict=True)]
    progress("Finding the mask", 0)

    def all_tissue(some: np.ndarray) -> bool:
        probe = Assembly(plans[:1], (), settings, progress).run(Mask(some, ""))
        return has_no_air(probe, progress)

    choice = MaskChoice(inputs.runs, inputs.mask, found, settings.mask_threshold, all_tissue)
    if inputs.target:  # the region is cleaned as a part of the brain
        region = choice.choose().items if items is None else items
        choice = MaskChoice(inputs.runs, None, found, settings.mask_threshold, all_tissue)
    runs = (_key(plan, progress) for plan in plans)
    key = (Cleaning.taken_from(settings), choice.key(), *runs) if cache else None
    source = _Source(Assembly(plans, recorded, settings, progress), cache or SeriesCache(), key)
    if inputs.target:
        target = None if inputs.target == "brain" else inputs.target.frame() > 0
        return source.connected(region, target, choice)
    if items is None:
        return source.of_mask(choice.choose)
    series = source.holding(items, lambda: choice.choose(fallback=items))
    if not (keep := series.domain.gather(items)).any():
        raise InputError(UNUSABLE)
    return series.restricted(keep)


def preprocessed(
    inputs: Inputs, settings: Cleaning, progress: Progress, cache: SeriesCache | None
) -> Inputs:
    """The inputs with their raw runs realigned, joined and registered. Once is enough."""
    runs = inputs.runs
    if settings.preprocess:
        remember = (cache or SeriesCache()).get
        with one_blas_thread():
            runs = preprocess(
                runs, inputs.anatomy, remember, progress, realign=settings.estimate_motion
            )
    require_same_items([(run.name, run.geometry) for run in runs])
    return replace(inputs, runs=runs)


class _Held(NamedTuple):
    """A series that serves any of the items that were read for it, the unusable ones too."""

    series: Series
    read: np.ndarray
    n_bytes: int


class _Source(NamedTuple):
    """Reads the runs, unless the cache holds what is wanted."""

    assembly: Assembly
    cache: SeriesCache
    key: Hashable  # of the runs, their mask and their cleaning; None if nothing will be kept

    def of_mask(self, choose: Callable[[], Mask]) -> Series:
        def read() -> _Held:
            series = self.assembly.run(choose())
            return _Held(series, series.domain.mask, series.n_bytes)

        return self.cache.get(self.key, read).series

    def holding(
        self, items: np.ndarray, choose: Callable[[], Mask], *, widely: bool = False
    ) -> Series:
        """A series with all the usable `items`, and maybe more.

        What is read `widely`, or a second time, takes in the whole brain, since the next region or
        the next stroke of a brush may lie anywhere.
        """
        run, recorded = self.assembly.plans[0].run, _frames(self.assembly.recorded)
        own = self.key, recorded
        for key in self.key, (self.key, frozenset()), own:
            held = self.cache.find(key, _Held)
            if held and held.read[items].all() and recorded <= _frames(held.series.reports):
                return held.series
        read = items | held.read if held else items
        if held or widely:
            read = read | with_margin(automatic_mask(run), run.geometry)
        del held  # so that it is freed before the next is read
        self.cache.discard(own)
        series = self.assembly.run(choose(), read)
        # Only parts that are cut from it get working arrays.
        return self.cache.get(own, lambda: _Held(series, read, series.values.nbytes)).series

    def connected(
        self, region: np.ndarray, target: np.ndarray | None, choice: MaskChoice
    ) -> Series:
        """A region's series with its targets, which are the brain of `choice` if none are given."""
        settings, progress = self.assembly.settings, self.assembly.progress
        key = self.key, "brain" if target is None else np.packbits(target).tobytes()
        brain = self.cache.get(
            key, lambda: choice.choose(fallback=None if target is None else target | region)
        )
        wanted = brain.items if target is None else target
        series = self.holding(region | wanted, lambda: brain, widely=self.key is not None)

        def surroundings() -> Surroundings:
            is_target = series.domain.gather(wanted)
            if target is None and brain.automatic and settings.shared_signal_only:
                is_target[is_target] = shares_signal(series.restricted(is_target), progress)
            products = sum_products(series.values, is_target, progress)
            return Surroundings(series.domain.scatter(is_target), products)

        around = self.cache.get((key, _frames(series.reports)), surroundings)
        return around.series_of(series, region, progress)


def _key(plan: Plan, progress: Progress) -> Hashable:
    confounds = plan.confounds
    return (
        (plan.run.name, plan.run.identity(progress), plan.run.geometry.key, *plan.notes),
        (plan.timing, plan.kept.tobytes(), plan.tracked),
        (confounds.regressors.tobytes(), confounds.description, confounds.has_cosines),
        confounds.motion_file and (confounds.motion_file.name, confounds.motion_file.proposed),
    )


def _frames(reports: Sequence[RunReport]) -> frozenset[Hashable]:
    return frozenset((run.fingerprint, tuple(run.censored)) for run in reports)
