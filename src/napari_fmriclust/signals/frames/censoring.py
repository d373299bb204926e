"""The frames that a run's own data rules out."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...errors import InputError
from ...geometry.grid import Grid
from ...io.image import BrainImage
from ...preprocess.realignment import is_realigned
from ...preprocess.tracking import Poses
from ...settings import Cleaning
from ..regression.cleaning import require_frames
from ..regression.confounds import displacement_limit
from ..regression.motion import distant_frames, sure_displacement
from ..series import RunReport
from .outliers import outlier_frames
from .repeats import repeated_frames
from .streaming import Survey

# Unless a limit is set, estimated displacement takes at most this share of the frames, and leaves
# at least so many. Regression mends the lesser steps, and needs the frames to do so.
_MOST_CENSORED, _FEWEST_LEFT = 0.25, 60
_COUNTS = "zeroed", "repeated", "spikes", "moving", "restless"


@dataclass(eq=False)
class Censoring:
    """Narrows the frames that are `kept`, and counts them by cause as a `RunReport` does."""

    run: BrainImage
    kept: np.ndarray
    poses: Poses | None = None
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_COUNTS, 0))

    def as_recorded(self, allowed: np.ndarray, report: RunReport, survey: Survey) -> Censoring:
        kept = allowed & np.isin(np.arange(self.run.n_frames), report.kept)
        counts = {cause: getattr(report, cause) for cause in _COUNTS}
        counts["overruled"] = int((kept != self.kept).sum())
        return Censoring(self.run, kept, survey.poses(kept), counts)

    def search(self, survey: Survey, settings: Cleaning, *, by_table: bool) -> None:
        """`by_table` says that a table has censored by displacement already."""
        self._censor("zeroed", survey.blank[self.kept])
        self._censor("repeated", repeated_frames(survey.sample[self.kept]))
        if settings.censor_spikes:
            self._censor("spikes", outlier_frames(survey.sample[self.kept]))
        self.poses = survey.poses(self.kept)
        if self.poses and settings.estimate_motion:
            flags = np.zeros(len(self.poses.frames), bool)
            if isinstance(self.run.geometry, Grid) and not is_realigned(self.run):
                flags = distant_frames(self.run.name, self.poses, self.run.geometry)
            if not by_table:
                flags |= self._jerks(self.poses, settings)
            self._censor("moving", flags)
        elif settings.fd_threshold and not by_table:
            raise InputError(
                f"The motion of {self.run.name} is not estimated, so censoring by displacement "
                "needs a confounds table with a framewise_displacement column, or with six motion "
                "columns first and motion_format set to fsl, spm, afni or hcp."
            )

    def _jerks(self, poses: Poses, settings: Cleaning) -> np.ndarray:
        steps = sure_displacement(poses)
        jerks = steps > (displacement_limit(settings) or np.inf)
        if settings.fd_threshold is not None:
            return jerks
        most = int(
            min(_MOST_CENSORED * len(steps), max(len(steps) - _FEWEST_LEFT, len(steps) / 20))
        )
        spared = np.argsort(-steps)[most:]
        self.counts["restless"] = int(jerks[spared].sum())
        jerks[spared] = False
        return jerks

    def _censor(self, cause: str, flags: np.ndarray) -> None:
        """`flags` are those of the frames that are still kept."""
        self.kept[self.kept] = ~flags
        require_frames(self.run.name, self.kept)
        self.counts[cause] = int(flags.sum())
