"""Stream runs through a mask and clean them. The full 4D array is never held."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..io.bids import Companions, entities
from ..io.image import BrainImage
from ..io.tables import Table, read_table
from ..memory import require_memory
from ..progress import Progress, renamed, silent
from ..settings import Cleaning
from .cache import SeriesCache
from .cleaning import degrees_of_freedom, make_cleaner
from .confounds import Confounds, choose_confounds
from .inputs import Inputs
from .masking import choose_mask
from .outliers import outlier_frames
from .series import RunReport, Series, memory_needed, voxel_blocks
from .timing import Timing, find_timing

# No brain fills less of its grid than this.
_LEAST_BRAIN_SHARE = 0.15


@dataclass(frozen=True)
class _Plan:
    """All that is known of a run before its data is read."""

    run: BrainImage
    timing: Timing
    confounds: Confounds
    kept: np.ndarray
    notes: list[str]


def prepare(
    inputs: Inputs,
    settings: Cleaning,
    progress: Progress = silent,
    cache: SeriesCache | None = None,
) -> Series:
    progress("Checking the input", 0)
    n_frames = sum(run.n_frames for run in inputs.runs)
    least = inputs.runs[0].geometry.size * _LEAST_BRAIN_SHARE
    require_memory(memory_needed(least, 0 if inputs.mask else n_frames), "Clustering these runs")
    found = inputs.companions(settings)
    if not inputs.confounds and any(files.confounds for files in found):
        inputs.require_confounds(found)
    tables: Sequence[Table | None] = inputs.confounds or [None] * len(found)
    plans = [_plan(*each, settings) for each in zip(inputs.runs, tables, found, strict=True)]
    progress("Finding the mask", 0)
    mask, mask_source = choose_mask(inputs.runs, inputs.mask, found, settings.mask_threshold)

    def build() -> Series:
        require_memory(memory_needed(int(mask.sum()), n_frames), "Clustering these runs")
        return _read_and_clean(plans, mask, mask_source, settings, progress)

    if cache is None:
        return build()
    key = (
        Cleaning.taken_from(settings),
        np.packbits(mask).tobytes(),
        mask_source,
        *(
            (
                (plan.run.name, plan.run.identity(progress)),
                plan.run.geometry.key,
                (plan.timing, plan.kept.tobytes(), plan.confounds.regressors.tobytes()),
            )
            for plan in plans
        ),
    )
    return cache.get(key, build)


def _plan(run: BrainImage, table: Table | None, found: Companions, settings: Cleaning) -> _Plan:
    notes = list(run.notes)
    given = table is not None
    if not given and found.confounds:
        if found.denoised:
            notes.append(f"{run.name} is already denoised, so its confounds were not used again.")
        else:
            table = read_table(found.confounds)
    if not given and found.lacks_confounds:
        notes.append(f"{run.name} has no confounds table beside it, so none was regressed.")
    confounds = choose_confounds(table, run.n_frames, settings, found=not given)
    kept = ~confounds.censored
    kept[: settings.drop_first] = False
    timing = find_timing(run, settings.t_r)
    degrees_of_freedom(run.name, kept, confounds.regressors, settings, timing)
    return _Plan(run, timing, confounds, kept, notes)


def _read_and_clean(
    plans: list[_Plan], mask: np.ndarray, mask_source: str, settings: Cleaning, progress: Progress
) -> Series:
    values = np.empty((sum(int(plan.kept.sum()) for plan in plans), int(mask.sum())), np.float32)
    finite, varying = np.ones((2, values.shape[1]), bool)
    reports, amplitudes, filled = [], [], 0
    for number, plan in enumerate(plans, 1):
        which = f" run {number} of {len(plans)}" if len(plans) > 1 else ""
        raw = values[filled : filled + int(plan.kept.sum())]
        unit = _read(plan, mask, raw, renamed(progress, f"Reading{which}"))
        broken = ~np.isfinite(raw.sum(axis=0))
        raw[:, broken] = 0
        report, lengths = _clean(plan, raw, settings, progress)
        finite &= ~broken
        varying &= lengths > 0
        reports.append(report)
        amplitudes.append(lengths * unit)
        filled += len(report.kept)
    keep = finite & varying
    if not keep.any():
        raise InputError("Every voxel in the mask is constant, NaN or infinite.")
    values = _compact(values[:filled], keep)
    run_lengths = tuple(len(report.kept) for report in reports)
    series = Series(
        values,
        plans[0].run.geometry.select(mask).restricted(keep),
        run_lengths,
        np.array(amplitudes)[:, keep],
        tuple(reports),
        mask_source,
        mask,
        {"NaN or infinite": int((~finite).sum()), "constant": int((finite & ~varying).sum())},
        (*(note for plan in plans for note in plan.notes), *_joining_notes(reports)),
    )
    if len(plans) > 1:
        # Each run has the same variance in each frame, and the whole has unit length.
        for index, frames in enumerate(series.runs()):
            weight = np.sqrt(run_lengths[index] / filled)
            values[frames] *= weight
            series.amplitudes[index] /= weight
    return series


def _joining_notes(reports: list[RunReport]) -> list[str]:
    people = {entities(run.name).get("sub") for run in reports} - {None}
    repeated = len({run.fingerprint for run in reports}) < len(reports)
    return [f"The runs are of {len(people)} participants."] * (len(people) > 1) + [
        "A run seems to be given twice, which flatters split-half reliability."
    ] * repeated


def _read(plan: _Plan, mask: np.ndarray, out: np.ndarray, progress: Progress) -> float:
    """Fill `out` with the kept frames, less the first and over a unit, which is returned.

    So float32 loses nothing to a large baseline, and cannot overflow at an odd scale.
    """
    row, baseline, unit = 0, np.zeros(0), 1.0
    for index, frame in enumerate(plan.run.frames(np.flatnonzero(mask))):
        progress("Reading", index / plan.run.n_frames)
        if not plan.kept[index]:
            continue
        if row == 0:
            baseline = frame.astype(np.result_type(frame.dtype, np.float32))
            typical = np.abs(baseline[np.isfinite(baseline) & (baseline != 0)])
            unit = float(2 ** np.round(np.log2(np.median(typical)))) if typical.size else 1.0
        with np.errstate(invalid="ignore", over="ignore"):
            np.multiply(frame - baseline, 1 / unit, out=out[row], casting="same_kind")
        row += 1
    return unit


def _clean(
    plan: _Plan, raw: np.ndarray, settings: Cleaning, progress: Progress
) -> tuple[RunReport, np.ndarray]:
    """Clean `raw` into its own first rows, at unit length. Gives each voxel's former length."""
    progress("Cleaning", 0)
    frames = np.flatnonzero(plan.kept)
    sound = ~outlier_frames(raw) if settings.censor_spikes else np.ones(len(raw), bool)
    kept = plan.kept.copy()
    kept[frames] = sound
    regressors = plan.confounds.regressors
    if settings.global_signal:
        regressors = np.column_stack([regressors, np.zeros(len(kept))])
        regressors[frames, -1] = raw.mean(axis=1, dtype=np.float64)
    freedom = degrees_of_freedom(plan.run.name, kept, regressors, settings, plan.timing)
    cleaner = make_cleaner(kept, regressors, settings, plan.timing)
    lengths = np.zeros(raw.shape[1])
    for block in voxel_blocks(*raw.shape):
        progress("Cleaning", block.start / raw.shape[1])
        before = raw[sound, block]
        before -= before[0].copy()
        energy = np.einsum("tv,tv->v", before, before)
        after = cleaner(before)
        length = np.sqrt(np.einsum("tv,tv->v", after, after))
        # What remains of a pure trend is rounding error, and no signal.
        lengths[block] = np.where(length > 1e-5 * np.sqrt(energy), length, 0)
        np.divide(after, np.maximum(length, 1e-30), out=raw[: len(after), block])
    censored = np.flatnonzero(~kept).tolist()
    report = RunReport(
        plan.run.name,
        plan.run.fingerprint(),
        plan.timing.t_r,
        plan.timing.source,
        len(kept),
        censored,
        int((~sound).sum()),
        plan.confounds.description,
        freedom,
    )
    return report, lengths


def _compact(values: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Drop columns within the same memory."""
    if keep.all():
        return values
    packed = values.reshape(-1)[: len(values) * int(keep.sum())].reshape(len(values), -1)
    for row in range(len(values)):
        packed[row] = values[row, keep]
    return packed
