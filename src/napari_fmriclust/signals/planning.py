"""Which of a run's frames are kept and what is regressed. No mask has a say in either."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.motion import Poses
from ..io.bids import Companions
from ..io.image import BrainImage
from ..io.tables import Table, read_table
from ..settings import Cleaning
from .cleaning import MIN_DEGREES_OF_FREEDOM, degrees_of_freedom, require_frames
from .confounds import Confounds, choose_confounds, displacement_limit
from .drift import find_drift
from .motion import HeadMotion, motion_regressors, moving_frames, with_products
from .outliers import outlier_frames
from .repeats import repeated_frames
from .series import RunReport
from .streaming import Survey
from .timing import Timing, find_timing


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
    report: RunReport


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
    if found.outliers and found.denoised and settings.censor_blank:
        flags = read_table(found.outliers).named().get("framewise_displacement", np.zeros(0))
        if len(flags) == run.n_frames and flags.any():  # else XCP-D has removed them
            kept &= flags == 0
            notes.append(f"The frames that XCP-D interpolated in {run.name} were censored.")
    timing = find_timing(run, settings.t_r)
    degrees_of_freedom(run.name, kept, confounds.regressors[kept], settings, timing)
    tracked = confounds.motion is None and not found.denoised
    return Plan(run, timing, confounds, kept, tracked, notes + confounds.notes)


def design_run(
    plan: Plan,
    survey: Survey,
    settings: Cleaning,
    global_signal: np.ndarray,
    recorded: RunReport | None,
) -> Design:
    """`global_signal` has a row for each frame, and a column if it is to be regressed.

    A run that is `recorded` keeps the frames that it kept then.
    """
    run, confounds = plan.run, plan.confounds
    kept, censored, poses = _choose_frames(plan, survey, settings)
    if recorded and not np.array_equal(recorded.kept, np.flatnonzero(kept)):
        kept = plan.kept & np.isin(np.arange(run.n_frames), recorded.kept)
        censored = _Censored(recorded.zeroed, recorded.repeated, recorded.spikes, recorded.moving)
        poses = survey.poses(kept)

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
    size, used = confounds.head_motion, 0
    known = np.column_stack([confounds.regressors[kept], drift.cosines])
    if poses:
        motion = motion_regressors(poses, kept, known)
    if poses and settings.estimate_motion:
        size = HeadMotion.of(poses.values, estimated=True)
        courses = with_products(motion, poses, kept, known, spacing=run.geometry.spacing)
        # They may take a third of what is left, as a short run needs its frames more.
        left = freedom(regressors)
        used = min(courses.shape[1], left // 3, left - MIN_DEGREES_OF_FREEDOM)
        regressors = np.column_stack([regressors, courses[:, :used]])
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
        motion_regressors=used,
        **censored._asdict(),
    )
    return Design(kept, regressors, np.column_stack([motion, drift.cosines]), report)


class _Censored(NamedTuple):
    """How many frames the data itself ruled out, by cause, as in a `RunReport`."""

    zeroed: int
    repeated: int
    spikes: int
    moving: int


def _choose_frames(
    plan: Plan, survey: Survey, settings: Cleaning
) -> tuple[np.ndarray, _Censored, Poses | None]:
    kept = plan.kept.copy()

    def censor(flags: np.ndarray) -> int:
        """`flags` are those of the frames that are still kept."""
        kept[kept] = ~flags
        require_frames(plan.run.name, kept)
        return int(flags.sum())

    zeroed = repeated = spikes = moving = 0
    if settings.censor_blank:
        zeroed = censor(survey.blank[kept])
        repeated = censor(repeated_frames(survey.sample[kept]))
    if settings.censor_spikes:
        spikes = censor(outlier_frames(survey.sample[kept]))
    poses = survey.poses(kept)
    if poses and settings.estimate_motion:
        limit = 0 if plan.confounds.censors else displacement_limit(settings)
        moving = censor(moving_frames(plan.run.name, poses, limit, plan.run.geometry.spacing))
    elif settings.fd_threshold and not plan.confounds.censors:
        raise InputError(
            f"The motion of {plan.run.name} is not estimated, so censoring by displacement needs "
            "a confounds table with the motion."
        )
    return kept, _Censored(zeroed, repeated, spikes, moving), poses
