"""Everyone's features as those of one run, whose frames are the people's components."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .. import constants
from ..algorithms.features import rescale
from ..algorithms.joining import joined_components
from ..algorithms.profiles import profile_components
from ..algorithms.refitting import Sample
from ..errors import InputError
from ..geometry.base import Domain
from ..memory import require_memory
from ..methods.chances import as_other_runs
from ..methods.stages import features_from, remember_features
from ..parallel import few_at_a_time, in_parallel
from ..progress import Progress
from ..settings import Settings
from ..signals.features.components import Components
from ..signals.series import Series
from .common import Gathering
from .store import Store


@dataclass(frozen=True)
class Joined:
    rows: np.ndarray  # items x components
    n_people: int  # each counts as a run, with a frame for each component
    domain: Domain
    settings: Settings

    @classmethod
    def of(
        cls, store: Store, people: Gathering, domain: Domain, settings: Settings, progress: Progress
    ) -> Joined:
        count = constants.PARCEL_COMPONENTS if settings.contiguous else constants.COMPONENTS
        require_memory(4.0 * domain.size * 8 * count, "Joining the people")

        def scaled(name: str) -> np.ndarray:
            has, places = (person := store.evidence(name)).on(domain)
            if not has.any():
                raise InputError(f"The mask of {name} misses the others'; leave that person out.")
            rescale(own := person.rows[places], settings.standardize)
            rows = np.zeros((domain.size, own.shape[1]), np.float32)
            rows[has] = own * (np.sqrt(has.sum()) / np.linalg.norm(own))
            return rows

        everyone = few_at_a_time(scaled, people.names, progress, "Joining the people")
        rows = joined_components(everyone, count)
        # An item that some people lack would otherwise pass for a weak one.
        rows /= domain.gather(people.coverage)[:, None]
        return cls(rows, len(people.names), domain, settings)

    def as_series(self, progress: Progress) -> Series:
        """What a method takes for a run. Networks are told apart by their profiles."""
        rows = self.rows
        if not self.settings.contiguous:
            rows = profile_components(rows, self.settings.n_clusters, progress)
        features = replace(features_from(rows, self.domain, self.settings, progress), thorough=True)
        units, runs = rows.copy(), (self.rows.shape[1],) * self.n_people
        rescale(units)
        series = Series(units.T, self.domain, runs, np.ones((1, len(rows)), np.float32))
        remember_features(series, self.settings, features, self._in_frames(rows))
        return series

    def lasting(self, labels: np.ndarray, progress: Progress) -> float:
        """The share of a map's labels that other runs of these people would give again."""
        settings, labels = self.settings, labels.clip(0)
        whole = features_from(self.rows, self.domain, settings, progress)
        sample = Sample.of(whole, labels, None, settings.contiguous)

        def share(mixing: np.ndarray, _: Progress) -> float:
            features = sample.resampled(mixing)
            if not settings.contiguous:
                rows = profile_components(features.smoothed, len(sample.numbers))
                rescale(rows)
                features = replace(features, rows=rows, smoothed=rows, strengths=None)
            return float(np.mean(sample.fitted(features) == labels[sample.items]))

        mixings = as_other_runs(self._in_frames(self.rows), settings.seed)
        return float(np.mean(in_parallel(share, mixings, progress, "Finding probabilities")))

    def _in_frames(self, rows: np.ndarray) -> Components:
        """People's components differ in strength, so resamples draw random mixtures of them."""
        shape = self.n_people * self.rows.shape[1], rows.shape[1]
        mixtures = np.random.default_rng(0).standard_normal(shape)
        return Components(rows, np.linalg.qr(mixtures)[0])
