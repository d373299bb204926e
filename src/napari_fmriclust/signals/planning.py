"""Which of a run's frames are kept and what is regressed. No map has a say in either."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..io.bids import Companions
from ..io.image import BrainImage
from ..io.tables import Table, read_table
from ..preprocess.realignment import is_realigned
from ..settings import Cleaning
from .frames.censoring import Censoring
from .frames.streaming import Survey
from .regression.cleaning import MIN_DEGREES_OF_FREEDOM, degrees_of_freedom
from .regression.components import main_courses
from .regression.confounds import Confounds, choose_confounds
from .regression.drift import find_drift
from .regression.motion import HeadMotion, motion_regressors, with_products
from .regression.pulsation import find_pulsation
from .regression.steps import find_steps, step_courses
from .regression.timing import Timing, find_timing
from .series import RunReport

# What we regress of our own accord takes at most this share of what a run has left.
_BUDGET = 1 / 3
STEPS, MOTION, PULSATION = "steps in intensity", "estimated head motion", "pulse and breathing"


@dataclass(frozen=True, eq=False)
class Plan:
    """All that is known of a run before its data is read."""

    run: BrainImage
    timing: Timing
    confounds: Confounds
    kept: np.ndarray
    tracked: bool  # whether its motion is to be estimated
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Design:
    """How a run is cleaned, once its data is known. Matrices have a row for each kept frame."""

    kept: np.ndarray
    regressors: np.ndarray
    nuisance: np.ndarray  # the courses of motion and drift, whether or not they are regressed
    poses: np.ndarray  # as in `Nuisance`
    report: RunReport
    notes: list[str]


def plan_run(run: BrainImage, table: Table | None, found: Companions, settings: Cleaning) -> Plan:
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
    if found.outliers and found.denoised:
        flags = read_table(found.outliers).named().get("framewise_displacement", np.zeros(0))
        if len(flags) == run.n_frames and flags.any():  # else XCP-D has removed them
            kept &= flags == 0
            notes.append(f"The frames that XCP-D interpolated in {run.name} were censored.")
            steps = confounds.description, "censoring of the frames that XCP-D had interpolated"
            confounds = replace(confounds, description="; ".join(filter(None, steps)))
    timing = find_timing(run, settings.t_r)
    degrees_of_freedom(run.name, kept, confounds.regressors[kept], settings, timing)
    tracked = confounds.head_motion is None and not found.denoised
    return Plan(run, timing, confounds, kept, tracked, notes)


def design_run(
    plan: Plan,
    survey: Survey,
    settings: Cleaning,
    global_signal: np.ndarray,
    recorded: RunReport | None,
) -> Design:
    """`global_signal` is frames x 1 or 0. A `recorded` run keeps the frames that it kept then."""
    run, confounds = plan.run, plan.confounds
    if confounds.motion_file:
        confounds = confounds.checked(survey.poses(plan.kept & ~survey.blank), settings)
        if confounds.head_motion:
            survey = replace(survey, tracker=None)
    frames = Censoring(run, plan.kept & ~confounds.censored)
    frames.search(survey, settings, by_table=confounds.censors)
    if recorded and not np.array_equal(recorded.kept, np.flatnonzero(frames.kept)):
        frames = frames.as_recorded(plan.kept & ~survey.blank, recorded, survey)
    kept, poses = frames.kept, frames.poses

    def freedom(regressors: np.ndarray) -> int:
        return degrees_of_freedom(run.name, kept, regressors, settings, plan.timing)

    # What we add of our own accord never leaves a run too few degrees of freedom.
    regressors = np.column_stack([confounds.regressors, global_signal])[kept]
    spare = freedom(regressors) - MIN_DEGREES_OF_FREEDOM
    drift = find_drift(survey.sample, kept, plan.timing.t_r, settings, spare)
    removed = "" if confounds.has_cosines else drift.description
    if removed:
        regressors = np.column_stack([regressors, drift.cosines])
    motion = np.empty((len(regressors), 0)) if confounds.motion is None else confounds.motion[kept]
    moved, size = motion, confounds.head_motion
    known = np.column_stack([confounds.regressors[kept], drift.cosines])
    if poses:
        rows = kept[poses.frames]
        moved = poses.values[rows]
        motion = (
            moved if is_realigned(run) else motion_regressors(moved, poses.errors[:, rows], known)
        )
    # Each source is given the regressors so far, and offers its courses, the strongest first.
    sources: dict[str, Callable[[np.ndarray], np.ndarray]] = {}
    steps: list[int] = []
    if settings.remove_steps:
        steps = find_steps(
            survey.sample, kept, motion if motion.size else confounds.regressors[kept]
        )
        sources[STEPS] = lambda _: step_courses(steps, kept)
    if poses and settings.estimate_motion:
        size = HeadMotion.of(poses.values, estimated=True)
        spacing = np.inf if is_realigned(run) else run.geometry.spacing
        sources[MOTION] = partial(with_products, motion, moved / spacing)
    for region, series in survey.regions.items():
        sources[region.name] = partial(main_courses, series[kept], count=region.components)
    if settings.remove_pulsation:
        sources[PULSATION] = partial(find_pulsation, survey.sample[kept], t_r=plan.timing.t_r)
    left, regressed = freedom(regressors), {}
    budget = min(int(_BUDGET * left), left - MIN_DEGREES_OF_FREEDOM)
    for name, source in sources.items():
        if count := (courses := source(regressors)[:, :budget]).shape[1]:
            regressors = np.column_stack([regressors, courses])
            regressed[name], budget = count, budget - count
    report = RunReport(
        name=run.name,
        fingerprint=run.fingerprint(),
        t_r=plan.timing.t_r,
        t_r_source=plan.timing.source,
        frames=run.n_frames,
        censored=np.flatnonzero(~kept).tolist(),
        confounds=confounds.description,
        degrees_of_freedom=freedom(regressors),
        drift=removed,
        motion=size,
        steps=sorted(steps[: regressed.get(STEPS, 0)]),
        realigned=is_realigned(run),
        regressed=regressed,
        **frames.counts,
    )
    nuisance = np.column_stack([motion, drift.cosines])
    return Design(
        kept, regressors, nuisance, moved if motion.size else motion, report, confounds.notes
    )
