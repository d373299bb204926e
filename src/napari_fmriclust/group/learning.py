"""Learn from people where their networks depart from a map.

The map, blurred, is the first guess at each item's probabilities. Each person is fitted under that
alone, and moves it by their share towards their own. A sum of such steps can be taken back, so
anyone can be left out of it again with nothing but the saved atlas and their own runs.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..algorithms.features import Features
from ..algorithms.mixture import Probabilities, refine
from ..methods.atlas import blurred
from ..parallel import few_at_a_time
from ..progress import Progress, silent
from ..results.parcellation import Parcellation
from ..results.probabilities import ProbabilityMaps
from ..settings import Settings
from ..signals.cache import SeriesCache
from ..signals.series import Series
from .member import Evidence
from .store import Store


class _Guess:
    """A map's labels from 0, and their blurred copy."""

    def __init__(self, atlas: Parcellation, progress: Progress) -> None:
        record, self.domain = atlas.record, atlas.geometry.select(atlas.values > 0)
        self.contiguous, self._progress = bool(record.settings.get("contiguous")), progress
        self.share, self._blur = record.provenance.share or 0, record.provenance.blur or 1
        self.numbers, self.labels = np.unique(self.domain.gather(atlas.values), return_inverse=True)
        self.key = "step from", atlas.checksum  # of a person's, in their cache

    @cached_property
    def prior(self) -> Probabilities:
        return _summing_to_one(blurred(self.labels, self.domain, self._progress, times=self._blur))

    def step_to(self, person: Evidence) -> tuple[sparse.csr_array, np.ndarray]:
        """Their share of the way to their own probabilities, and their labels or else -1."""
        has, places = person.on(self.domain)
        labels = np.full(len(has), -1)
        if not has.any():
            return sparse.csr_array((len(has), len(self.numbers)), dtype=np.float32), labels
        prior = Probabilities(self.prior.labels[has], self.prior.values[has])
        domain, rows = self.domain.restricted(has), person.rows[places]
        strengths = None if person.strengths is None else person.strengths[places]
        features = Features(rows, rows, domain.neighbours, domain.valence, person.noise, strengths)
        present, start = np.unique(self.labels[has], return_inverse=True)
        own, found = refine(features, start, prior.among(present), contiguous=self.contiguous)
        labels[has] = present[own]
        both = np.hstack([present[found.labels], prior.labels])
        return self.table(both, self.share * np.hstack([found.values, -prior.values]), has), labels

    def table(self, labels: np.ndarray, values: np.ndarray, has: np.ndarray) -> sparse.csr_array:
        """Items x clusters, from a few labels and their values for each item that `has` any."""
        items, places = np.nonzero(values)
        cells = np.flatnonzero(has)[items], labels[items, places]
        return sparse.csr_array((values[items, places], cells), (len(has), len(self.numbers)))

    def maps(self, table: sparse.csr_array) -> ProbabilityMaps:
        """Each item's likeliest."""
        counts = np.diff(table.indptr)
        filled = np.arange(counts.max()) < counts[:, None]
        labels, values = np.zeros(filled.shape, np.int32), np.zeros(filled.shape, np.float32)
        labels[filled], values[filled] = table.indices, table.data.clip(0)
        kept = _summing_to_one(Probabilities.of(values, labels))
        return ProbabilityMaps.on(self.domain, kept, self.numbers)


def _summing_to_one(chances: Probabilities) -> Probabilities:
    totals = np.maximum(chances.values.sum(axis=1, keepdims=True), 1e-12)
    return chances._replace(values=chances.values / totals)


def learned(atlas: Parcellation, store: Store, progress: Progress = silent) -> Parcellation:
    """The map with its probabilities across people, and the share of them that has its label.

    Its record says who they are, how much each counts, and how far the map is blurred.
    """
    guess, names = _Guess(atlas, progress), atlas.record.provenance.maps
    table = guess.table(*guess.prior, np.ones(guess.domain.size, bool))
    agreeing, present = np.zeros((2, guess.domain.size), np.float32)
    stage = "Learning where people differ"
    steps = few_at_a_time(lambda name: guess.step_to(store.evidence(name)), names, progress, stage)
    for name, (step, labels) in zip(names, steps, strict=True):
        if store.room:  # for `without`
            store.add(name, {guess.key: step})
        table += step
        agreeing += labels == guess.labels
        present += labels >= 0
    agreement = guess.domain.scatter(agreeing / np.maximum(present, 1))
    return replace(atlas, probability_maps=guess.maps(table), agreement_values=agreement)


def has_learned_from(atlas: Parcellation, series: Series) -> bool:
    known = atlas.record.provenance.learned_from
    return bool(atlas.probability_maps) and any(run.fingerprint in known for run in series.reports)


def without(
    atlas: Parcellation,
    series: Series,
    settings: Settings,
    progress: Progress = silent,
    cache: SeriesCache | None = None,
) -> Parcellation:
    """A learned atlas as it would be if this member's data had said nothing."""
    maps, guess = atlas.probability_maps, _Guess(atlas, progress)
    assert maps is not None
    rows = guess.domain.gather(maps.rows)
    places = np.searchsorted(guess.numbers, maps.labels[rows]).clip(max=len(guess.numbers) - 1)
    table = guess.table(places, maps.values[rows], np.ones(len(rows), bool))
    known = cache and cache.find(guess.key, sparse.csr_array)
    table -= guess.step_to(Evidence.of(series, settings, progress))[0] if known is None else known
    return replace(atlas, probability_maps=guess.maps(table))
