"""What applies to the chosen run: its options, in groups, and the files beside it."""

from __future__ import annotations

from collections.abc import Collection

from magicgui.widgets import Container
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabBar

from ...io.bids import find_companions
from ...preprocess.stage import may_be_raw
from ...settings import Settings
from ...signals.features.smoothing import smoothing_for
from ...signals.regression.timing import find_timing
from ..layers.origin import is_run, origin_of, surface_placement
from ..scene.choices import Choices, Chosen
from .jobs import JobBar
from .parts import Fold, scrolling

_MAP = "contiguous", "min_island", "smoothing_fwhm", "standardize", "seed"
_RUN = (
    "joined",
    "t_r",
    "drop_first",
    "preprocess",
    "fmriprep",
    "mask_threshold",
    "shared_signal_only",
)
_FRAMES = "censor_spikes", "fd_threshold", "estimate_motion", "confounds", "motion_format"
GROUPS = "Map", "Run", "Motion", "Filter", "Method"


def group_of(name: str) -> str:
    for group, names in zip(GROUPS, (_MAP, _RUN, _FRAMES, Settings.model_fields), strict=False):
        if name in names:
            return group
    return GROUPS[-1]


def idle_options(choices: Choices, values: dict[str, object]) -> set[str]:
    """Those that can have no effect on this run, with these settings."""
    run, on_surface = origin_of(choices.run).image, surface_placement(choices.run) is not None
    applies = {
        "joined": sum(map(is_run, choices.layers)) > 1,
        "preprocess": run is None or may_be_raw(run),
        "fmriprep": run is None or find_companions(run.path).derivative,
        "estimate_motion": not on_surface,
        "mask_threshold": choices.mask is not None or not on_surface,
        "shared_signal_only": choices.mask is None,
        "motion_format": choices.confounds,
        "min_island": values["contiguous"],
        "drift_cutoff": values["detrend"],
        "refine": values["n_clusters"] == "auto",
    }
    return {name for name, applying in applies.items() if not applying}


def preview(chosen: Chosen, settings: Settings) -> tuple[list[str], list[str]]:
    """Lines about the first run, and one for each run that is paired with a confounds table."""
    sources, tables, masked = chosen.runs, chosen.confounds, chosen.mask is not None
    run = sources[0].run()
    size = f"{run.n_frames} frames"
    if len(sources) > 1:
        size = f"{len(sources)} runs, the first of {size}"
    fwhm = smoothing_for(run.geometry, settings)
    or_more = " or more" if settings.smoothing_fwhm is None else ""
    lines = [f"{size}, {find_timing(run, settings.t_r)}, smoothing {fwhm:g} mm{or_more}."]
    files = find_companions(run.path if settings.fmriprep else None)
    used = {
        "confounds": files.confounds and not (files.denoised or tables),
        "brain mask": files.brain_mask and not masked,
        "grey matter": files.grey_matter and not masked,
    }
    if any(used.values()):
        lines.append(f"Using fMRIPrep's {', '.join(name for name in used if used[name])}.")
    if files.denoised:
        lines.append("The run is already denoised.")
    pairs = zip(sources, tables, strict=False)
    return lines, [f"{source.name} with {table.name}" for source, table in pairs]


def lay_out_form(form: Container, options: Container, jobs: JobBar) -> Fold:
    """Below what a form holds come its folded options, its buttons, and what a job has to say."""
    fold, layout = Fold(options), form.native.layout()
    # A long summary scrolls, and leaves the options the height that they need.
    jobs.remove(jobs.status)
    jobs.status.native.setAlignment(Qt.AlignmentFlag.AlignTop)
    layout.addWidget(fold)
    layout.addWidget(fold.area, 5)
    layout.addWidget(jobs.native)
    layout.addWidget(scrolling(jobs.status, least_height=50), 1)
    form.margins, form.min_width = (4, 4, 4, 4), 330
    return fold


class GroupedOptions(Container):
    def __init__(self) -> None:
        super().__init__()
        self.tabs = QTabBar()
        self.tabs.setDrawBase(False)
        for group in GROUPS:
            self.tabs.addTab(group)
        self._hidden: Collection[str] = ()
        self.tabs.currentChanged.connect(lambda: self.hide_only(self._hidden))

    def hide_only(self, hidden: Collection[str]) -> None:
        """Show the other options of the chosen group, and the groups that have any."""
        self._hidden = hidden
        groups = {
            widget.name: group_of(widget.name) for widget in self if widget.name not in hidden
        }
        for index, group in enumerate(GROUPS):
            self.tabs.setTabVisible(index, group in groups.values())
        for widget in self:
            widget.visible = groups.get(widget.name) == GROUPS[self.tabs.currentIndex()]
