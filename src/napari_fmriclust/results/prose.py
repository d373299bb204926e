"""A result in words: a short summary, and a methods paragraph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..settings import Cleaning
from ..signals.series import RunReport
from ..signals.timing import Timing
from .labelmap import LabelMap

NILEARN = (
    "Abraham A et al. (2014). Machine learning for neuroimaging with scikit-learn. "
    "Frontiers in Neuroinformatics 8:14."
)
_FIGURES = {
    "modularity": "Q {:.3f}",
    "homogeneity": "homogeneity {:.3f}",
    "anmi": "ANMI {:.3f}",
    "smoothing_fwhm": "smoothed {:g} mm",
    "device": "trained on {}",
    "path": "by {}",
}


def summary(parcellation: LabelMap) -> str:
    record, labelled = parcellation.record, parcellation.values[parcellation.values > 0]
    figures = record.figures | record.provenance.model_dump(exclude_none=True)
    count = len(np.unique(labelled))
    first = [
        f"{count} cluster{'s' * (count != 1)} of {len(labelled):,} {parcellation.geometry.noun}"
    ]
    first += [text.format(figures[key]) for key, text in _FIGURES.items() if key in figures]
    lines = [", ".join(first) + "."]
    if figures.get("converged"):
        lines.append(f"The ANMI search converged in sweep {figures['sweeps']}.")
    if record.runs:
        timings = dict.fromkeys(str(Timing(run.t_r, run.t_r_source)) for run in record.runs)
        lines.append(
            f"Used {record.mask_source}. {frames_sentence(record.runs)} {'; '.join(timings)}."
        )
        regressions = _regressions(Cleaning.taken_from(record.settings), record.runs)
        lines += [f"Cleaning included {'; '.join(regressions)}."] * bool(regressions)
    if left_out := [f"{count:,} {why}" for why, count in record.left_out.items() if count]:
        lines.append(f"Voxels left out: {', '.join(left_out)}.")
    return "\n".join([*lines, *dict.fromkeys(record.notes)])


def methods_paragraph(parcellation: LabelMap) -> tuple[str, list[str]]:
    """How the map was made, from its record, and the works that this cites."""
    record = parcellation.record
    if not record.description:
        return f"The map, {parcellation.title}, was made elsewhere or by hand.", []
    sentences = [f"The map was made with napari-fmriclust {record.version}."]
    references: list[str] = []
    if record.runs:
        cleaning, references = cleaning_sentences(Cleaning.taken_from(record.settings), record.runs)
        fwhm = record.provenance.smoothing_fwhm
        sentences += [f"Voxels were taken from {record.mask_source}.", cleaning]
        standardised = "standardised and " if record.settings.get("standardize") else ""
        if components := record.provenance.components:
            smoothing = f", and smoothed within the mask ({fwhm:g} mm FWHM)" if fwhm else ""
            sentences.append(
                f"They were {standardised}reduced to {components} temporal components{smoothing}."
            )
    sentences.append(record.description)
    if record.seed is not None:
        sentences.append(f"The random seed was {record.seed}.")
    if record.edited:
        sentences.append("The labels were edited afterwards.")
    return " ".join(sentences), references + record.references


def cleaning_sentences(settings: Cleaning, runs: Sequence[RunReport]) -> tuple[str, list[str]]:
    steps = [f"dropping of the first {settings.drop_first} frames"] * bool(settings.drop_first)
    if spikes := sum(run.spikes for run in runs):
        steps.append(f"censoring of {spikes} non-steady or spiking frame{'s' * (spikes > 1)}")
    steps.append("linear detrending" if settings.detrend else "removal of the mean")
    cut_offs = {"high-pass": settings.high_pass, "low-pass": settings.low_pass}
    filters = [f"{kind} {hertz:g} Hz" for kind, hertz in cut_offs.items() if hertz]
    if filters:
        t_r = " and ".join(dict.fromkeys(f"{run.t_r:g}" for run in runs))
        steps.append(
            f"nilearn's Butterworth filter ({', '.join(filters)}; TR {t_r} s; Abraham et al., 2014)"
        )
    steps += _regressions(settings, runs)
    what = (
        f"The series of {len(runs)} runs were joined after each was"
        if runs[1:]
        else "The series were"
    )
    return f"{what} cleaned by {'; '.join(steps)}. {frames_sentence(runs)}", [NILEARN] * bool(
        filters
    )


def _regressions(settings: Cleaning, runs: Sequence[RunReport]) -> list[str]:
    uses = Counter(run.confounds for run in runs if run.confounds)
    return [
        text + f" (in {count} of the {len(runs)} runs)" * (count < len(runs))
        for text, count in uses.items()
    ] + ["global signal regression"] * settings.global_signal


def frames_sentence(runs: Sequence[RunReport]) -> str:
    kept, total = sum(len(run.kept) for run in runs), sum(run.frames for run in runs)
    freedom = sum(run.degrees_of_freedom for run in runs)
    return f"{kept} of {total} frames were kept, with {freedom} degrees of freedom."
