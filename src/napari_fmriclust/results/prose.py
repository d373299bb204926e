"""A result in words: a short summary, and a methods paragraph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..geometry.greyordinates import known_meshes
from ..preprocess.tissue import DEEP, RIM
from ..settings import Cleaning
from ..signals.planning import MOTION, PULSATION
from ..signals.regression.filtering import FILTER_ORDER
from ..signals.regression.timing import Timing
from ..signals.series import RunReport
from .edits import edits_sentence
from .labelmap import LabelMap
from .record import Record

# How two of the paragraph's sentences begin. All suit many people too, as a study merges them.
CLEANED_BY, FRAMES_KEPT = "Each run was cleaned by ", "Of the person's data, "
_SOURCES = {
    MOTION: "head motion, estimated from the frames by least squares",
    PULSATION: "the spatial patterns that stand out above 0.1 Hz, as pulsation",
    DEEP.name: "the principal components of deep white matter and the ventricles (CompCor)",
    RIM.name: "the principal components of the voxels just outside the brain",
}
# A work is cited by any paragraph that names it so.
_WORKS = {
    "SimpleITK": "Lowekamp BC, Chen DT, Ibáñez L, Blezek D (2013). The design of SimpleITK. "
    "Frontiers in Neuroinformatics 7:45.",
    "ICBM 2009a": "Fonov V, Evans AC, Botteron K, Almli CR, McKinstry RC, Collins DL (2011). "
    "Unbiased average age-appropriate atlases for pediatric studies. NeuroImage 54:313-327.",
    "CompCor": "Behzadi Y, Restom K, Liau J, Liu TT (2007). A component based noise correction "
    "method (CompCor) for BOLD and perfusion based fMRI. NeuroImage 37:90-101.",
}
_TARGETS = {"brain": "the rest of the brain", "mask": "the target"}
_FIGURES = {
    "modularity": "Q {:.3f}",
    "homogeneity": "homogeneity {:.3f}",
    "atlas_gain": "held-out DCBC {:+.3f} over its atlas",
    "anmi": "ANMI {:.3f}",
    "smoothing_fwhm": "smoothed {:g} mm",
    "device": "trained on {}",
}


def summary(parcellation: LabelMap) -> str:
    record, labelled = parcellation.record, parcellation.values[parcellation.values > 0]
    figures = record.figures | record.provenance.model_dump(exclude_none=True)
    count = len(np.unique(labelled))
    first = [f"{_counted(count, 'cluster')} of {len(labelled):,} {parcellation.geometry.noun}"]
    first += [text.format(figures[key]) for key, text in _FIGURES.items() if key in figures]
    lines = [", ".join(first) + "."]
    if figures.get("converged"):
        lines.append(f"The ANMI search converged in sweep {figures['sweeps']}.")
    if record.runs:
        timings = dict.fromkeys(str(Timing(run.t_r, run.t_r_source)) for run in record.runs)
        lines.append(
            f"Used {record.mask_source}. {frames_sentence(record.runs)} {'; '.join(timings)}."
        )
        if record.target:
            lines.append(f"Divided by connectivity with {_TARGETS[record.target]}.")
        if motion := motion_sentence(record.runs):
            realigned = any(run.realigned for run in record.runs)
            lines.append(f"{motion} The frames were realigned." if realigned else motion)
        if regressions := _regressions(Cleaning.taken_from(record.settings), record.runs):
            lines.append(f"Cleaning included {'; '.join(regressions)}.")
    if registered := registration_sentence(parcellation):
        lines.append(registered)
    if record.method and (meshes := _meshes_sentence(parcellation)):
        lines.append(meshes)
    if left_out := _left_out_sentence(parcellation):
        lines.append(left_out)
    return "\n".join([*lines, *dict.fromkeys(record.notes)])


def methods_paragraph(parcellation: LabelMap) -> tuple[str, list[str]]:
    """How the map was made, from its record, and the works that this cites."""
    record = parcellation.record
    if not record.description:
        return f"The map, {parcellation.title}, was made elsewhere or by hand.", []
    sentences = [f"All steps were carried out with napari-fmriclust {record.version}."]
    if record.runs:
        sentences += [
            registration_sentence(parcellation),
            f"{parcellation.geometry.noun.capitalize()} were taken from {record.mask_source}.",
            _meshes_sentence(parcellation),
            cleaning_sentences(Cleaning.taken_from(record.settings), record.runs),
            _features_sentences(record),
        ]
    sentences += [record.description, _left_out_sentence(parcellation)]
    if len(set(weights := record.provenance.weights)) > 1:
        sentences.append(f"The maps' weights were {', '.join(f'{at:.3g}' for at in weights)}.")
    if record.seed is not None:
        sentences.append(f"The random seed was {record.seed}.")
    if record.edited:
        sentences.append(edits_sentence(record.edits))
    paragraph = " ".join(filter(None, sentences))
    return paragraph, [
        *(at for name, at in _WORKS.items() if name in paragraph),
        *record.references,
    ]


def _meshes_sentence(parcellation: LabelMap) -> str:
    meshes = parcellation.record.meshes or known_meshes(parcellation.geometry).values()
    names = list(dict.fromkeys(mesh.name for mesh in meshes))
    subject = "The cortical meshes were" if names[1:] else "The cortical mesh was"
    return f"{subject} as follows: {'; '.join(names)}." if names else ""


def _left_out_sentence(parcellation: LabelMap) -> str:
    counts = [f"{count:,} {why}" for why, count in parcellation.record.left_out.items() if count]
    noun = parcellation.geometry.noun.capitalize()
    return f"{noun} were left out as follows: {', '.join(counts)}." if counts else ""


def _features_sentences(record: Record) -> str:
    sentences, made = [], record.provenance
    if record.target:
        sentences.append(
            "Each series was replaced by its profile of correlations with "
            f"{_TARGETS[record.target]}, the region left out."
        )
    if made.components:
        what, kind = ("profiles", "principal") if record.target else ("series", "temporal")
        standardised = "standardised and " if record.settings.get("standardize") else ""
        fwhm = made.smoothing_fwhm
        smoothing = f", and smoothed within the mask ({fwhm:g} mm FWHM)" if fwhm else ""
        sentences.append(
            f"The {what} were {standardised}reduced to {made.components} {kind} "
            f"components{smoothing}."
        )
    return " ".join(sentences)


def cleaning_sentences(settings: Cleaning, runs: Sequence[RunReport]) -> str:
    steps = [f"dropping of the first {settings.drop_first} frames"] if settings.drop_first else []
    censored = {
        "zeroed": sum(run.zeroed for run in runs),
        "repeated": sum(run.repeated for run in runs),
        "non-steady or spiking": sum(run.spikes for run in runs),
    }
    steps += [
        f"censoring of {_counted(count, f'{kind} frame')}"
        for kind, count in censored.items()
        if count
    ]
    if realigned := sum(run.realigned for run in runs):
        which = f" (in {realigned} of the {len(runs)} runs)" if realigned < len(runs) else ""
        steps.insert(0, f"rigid realignment of the frames, with cubic splines{which}")
    steps.append("linear detrending" if settings.detrend else "removal of the mean")
    cut_offs = {"high-pass": settings.high_pass, "low-pass": settings.low_pass}
    filters = [f"{kind} {hertz:g} Hz" for kind, hertz in cut_offs.items() if hertz]
    if filters:
        bridged = any(np.any(np.diff(run.kept) > 1) for run in runs)
        gaps = ", across gaps filled by cubic splines" if bridged else ""
        steps.append(
            f"a Butterworth filter of order {FILTER_ORDER} ({', '.join(filters)}), run forwards "
            f"and backwards{gaps}"
        )
    steps += _regressions(settings, runs)
    times = dict.fromkeys(f"{run.t_r:.4g} s" if run.t_r else "unknown" for run in runs)
    sentences = (
        f"The TR was {' or '.join(times)}.",
        f"{CLEANED_BY}{'; '.join(steps)}.",
        f"The person's {len(runs)} runs were then joined." if runs[1:] else "",
        motion_sentence(runs),
        f"{FRAMES_KEPT}{frames_sentence(runs)}",
    )
    return " ".join(filter(None, sentences))


def _regressions(settings: Cleaning, runs: Sequence[RunReport]) -> list[str]:
    uses = Counter(
        [f"regression of {run.drift}" for run in runs if run.drift]
        + [step for run in runs if run.confounds for step in run.confounds.split("; ")]
        + [f"regression of {_SOURCES.get(name, name)}" for run in runs for name in run.regressed]
    )
    steps = [
        text if count == len(runs) else f"{text} (in {count} of the {len(runs)} runs)"
        for text, count in uses.items()
    ]
    if moving := sum(run.moving for run in runs):
        steps.append(f"censoring of {_counted(moving, 'frame')} by the estimated motion")
    return [*steps, "global signal regression"] if settings.global_signal else steps


def registration_sentence(parcellation: LabelMap) -> str:
    found, fits = parcellation.registration, []
    if found and found.anatomy:
        fits.append(f"rigidly to {found.anatomy.name}")
    if found and found.template:
        fits.append("affinely to the MNI152 template (ICBM 2009a, symmetric)")
    if not fits:
        return ""
    return (
        f"The mean image was registered {' and '.join(fits)}, by mutual information in SimpleITK."
    )


def motion_sentence(runs: Sequence[RunReport]) -> str:
    """How far the head moved within the runs, or nothing if that is not known."""
    motions = [run.motion for run in runs if run.motion]
    if not motions:
        return ""
    farthest = max(motion.farthest for motion in motions)
    displacement = np.mean([motion.mean_displacement for motion in motions])
    source = ", as estimated from the frames" if any(each.estimated for each in motions) else ""
    return (
        f"The head moved up to {farthest:.2f} mm from its median position, with a mean framewise "
        f"displacement of {displacement:.2f} mm{source}."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def frames_sentence(runs: Sequence[RunReport]) -> str:
    kept, total = sum(len(run.kept) for run in runs), sum(run.frames for run in runs)
    freedom = sum(run.degrees_of_freedom for run in runs)
    return f"{kept} of {total} frames were kept, with {freedom} degrees of freedom."
