"""Stream runs through a mask and clean them. The full 4D array is never held."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..io.bids import entities
from ..io.volume import Volume
from ..memory import require_memory
from ..parallel import in_parallel
from ..preprocess.realignment import needs_realigning, realigned
from ..progress import Progress, renamed
from ..settings import Cleaning
from .frames.repeats import require_distinct
from .frames.streaming import READING, read_run
from .masks.masking import Mask
from .masks.tissue import UNSHARED, shares_signal
from .planning import Design, Plan, design_run
from .regression.cleaning import Cleaner, nuisance_basis
from .series import Nuisance, RunReport, Series, memory_needed, voxel_blocks
from .vertices import count_unmasked, require_own_mesh

_COMPARED_ITEMS = 256
UNUSABLE = "Every voxel in the mask is constant, NaN or infinite."


class _Cleaned(NamedTuple):
    """What is known of a run once its rows are cleaned and of unit length."""

    report: RunReport
    nuisance: Nuisance
    amplitudes: np.ndarray  # 0 for a constant item
    finite: np.ndarray
    compared: np.ndarray  # the raw series of a few items
    notes: list[str]


@dataclass(frozen=True)
class Assembly:
    """Makes the series of one person's runs."""

    plans: list[Plan]
    recorded: Sequence[RunReport]
    settings: Cleaning
    progress: Progress

    def run(self, mask: Mask, items: np.ndarray | None = None) -> Series:
        """Those of `items`, or else of the mask, as `prepare` describes."""
        wanted = mask.items if items is None else items
        read = wanted | mask.items if self.settings.global_signal else wanted
        values, runs = self._read_and_clean(read, mask.items[read])
        reports = tuple(run.report for run in runs)
        if not self.recorded:
            require_distinct([run.name for run in reports], [run.compared for run in runs])
        amplitudes = np.array([run.amplitudes for run in runs])
        finite = np.logical_and.reduce([run.finite for run in runs])
        usable, wanted = (amplitudes > 0).all(axis=0), wanted[read]
        if not (usable & wanted).any():
            raise InputError(UNUSABLE)
        series = Series(
            values=values,
            domain=self.plans[0].run.geometry.select(read),
            run_lengths=tuple(len(report.kept) for report in reports),
            amplitudes=amplitudes,
            reports=reports,
            mask_source=mask.source,
            requested_mask=mask.items,
            left_out={
                "NaN or infinite": int((wanted & ~finite).sum()),
                "constant": int((wanted & finite & ~usable).sum()),
            },
            notes=(*(note for run in runs for note in run.notes), *_notes(reports)),
            nuisance=tuple(run.nuisance for run in runs),
        ).restricted(usable & wanted, in_place=True)
        require_own_mesh(series)
        if len(runs) > 1:
            # Each run has the same variance in each frame, and the whole has unit length.
            for index, frames in enumerate(series.runs()):
                weight = np.sqrt(series.run_lengths[index] / len(values))
                series.values[frames] *= weight
                series.amplitudes[index] /= weight
        if items is None and mask.automatic:
            series.left_out.update(count_unmasked([plan.run for plan in self.plans], mask.items))
            if self.settings.shared_signal_only:
                shared = shares_signal(series, self.progress)
                series.left_out[UNSHARED] = int((~shared).sum())
                return series.restricted(shared, in_place=True)
        return series

    def _read_and_clean(
        self, items: np.ndarray, in_mask: np.ndarray
    ) -> tuple[np.ndarray, list[_Cleaned]]:
        shape = sum(int(plan.kept.sum()) for plan in self.plans), int(items.sum())
        require_memory(memory_needed(shape[1], shape[0]), "Clustering these runs")
        values, runs, filled = np.empty(shape, np.float32), [], 0
        for number, plan in enumerate(self.plans, 1):
            which = f" run {number} of {len(self.plans)}" if len(self.plans) > 1 else ""
            raw = values[filled : filled + int(plan.kept.sum())]
            reading = renamed(self.progress, READING + which)
            runs.append(self._fill(plan, items, in_mask, raw, reading))
            filled += len(runs[-1].report.kept)
        return values[:filled], runs

    def _fill(
        self, plan: Plan, items: np.ndarray, in_mask: np.ndarray, raw: np.ndarray, reading: Progress
    ) -> _Cleaned:
        """Read a run into `raw`, and clean it into its own first rows."""
        survey, unit = read_run(
            plan.run, items, plan.kept, raw, track=plan.tracked, progress=reading
        )
        if self.settings.preprocess and self.settings.estimate_motion and survey.tracker:
            # A run in a template's space is spared a pass of its own to find its motion.
            poses = survey.poses(plan.kept & ~survey.blank)
            if (
                poses
                and isinstance(plan.run, Volume)
                and needs_realigning(poses, plan.run.geometry)
            ):
                plan = replace(plan, run=realigned(plan.run, poses, self.progress))
                return self._fill(plan, items, in_mask, raw, reading)
        self.progress("Cleaning", 0)
        raw[survey.blank[plan.kept]] = 0
        with np.errstate(invalid="ignore", over="ignore"):
            finite = np.isfinite(raw.sum(axis=0))
        raw[:, ~finite] = 0
        compared = raw[:, :: 1 + raw.shape[1] // _COMPARED_ITEMS].copy()
        mean = np.zeros((plan.run.n_frames, int(self.settings.global_signal)))
        if mean.size and (inside := in_mask & finite).any():
            mean[plan.kept, 0] = raw.mean(axis=1, dtype=np.float64, where=inside)
        same = (run for run in self.recorded if plan.run.has_fingerprint(run.fingerprint))
        design = design_run(plan, survey, self.settings, mean, next(same, None))
        del survey
        lengths, nuisance = self._clean(plan, design, raw)
        return _Cleaned(
            design.report, nuisance, lengths * unit, finite, compared, plan.notes + design.notes
        )

    def _clean(self, plan: Plan, design: Design, raw: np.ndarray) -> tuple[np.ndarray, Nuisance]:
        """Gives each item's length before it was made 1."""
        cleaner = Cleaner(design.kept, design.regressors, self.settings, plan.timing)
        # The constant and the linear trend come first.
        basis = nuisance_basis(design.nuisance, detrend=True).astype(np.float32)
        rows, lengths = np.flatnonzero(design.kept[plan.kept]), np.zeros(raw.shape[1])
        loadings = np.empty((basis.shape[1] - 2, raw.shape[1]), np.float32)

        def clean(block: slice, _progress: Progress) -> None:
            before = raw[rows, block]
            before -= before[0].copy()
            energy, fit = np.einsum("tv,tv->v", before, before), basis.T @ before
            detrended = np.maximum(energy - fit[0] ** 2 - fit[1] ** 2, (fit[2:] ** 2).sum(axis=0))
            loadings[:, block] = fit[2:] / np.sqrt(np.maximum(detrended, 1e-30))
            after = cleaner(before)
            length = np.sqrt(np.einsum("tv,tv->v", after, after))
            # What remains of a pure trend is rounding error, and no signal.
            lengths[block] = np.where(length > 1e-5 * np.sqrt(energy), length, 0)
            np.divide(after, np.maximum(length, 1e-30), out=raw[: len(after), block])

        in_parallel(clean, voxel_blocks(*raw.shape), self.progress, "Cleaning")
        return lengths, Nuisance(cleaner.basis, basis[:, 2:], loadings, design.poses)


def _notes(reports: Sequence[RunReport]) -> list[str]:
    people = {entities(run.name).get("sub") for run in reports} - {None}
    notes = [f"The runs are of {len(people)} participants."] if len(people) > 1 else []
    for run in reports:
        if run.repeated:
            notes.append(f"{run.name} holds {run.repeated} frames twice, and they were used once.")
        if run.steps:
            notes.append(
                f"The intensity of {run.name} changes suddenly at frame "
                f"{', '.join(map(str, run.steps))} (from 0), and that was regressed."
            )
        if run.restless:
            notes.append(
                f"The head is seldom at rest in {run.name}: {run.restless} frames over the "
                "displacement limit were kept, with the motion regressed. Set fd_threshold to "
                "censor them all."
            )
    return notes
