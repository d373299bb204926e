"""From a confounds table to regressors and censored frames."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..io.tables import Table
from ..settings import Cleaning

_MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_EXPANDED = (*_MOTION, "white_matter", "csf")
_DISPLACEMENT = "framewise_displacement"
# These three are the limits of nilearn's scrubbing strategy.
_FD_LIMIT, _DVARS_LIMIT, _SHORTEST_STRETCH = 0.5, 1.5, 5
# Millimetres for one unit of each motion column. Rotations are arcs on a 50 mm sphere.
_MOTION_UNITS = {
    "fsl": [50.0] * 3 + [1.0] * 3,
    "spm": [1.0] * 3 + [50.0] * 3,
    "afni": [50 * np.pi / 180] * 3 + [1.0] * 3,
}


@dataclass(frozen=True, eq=False)
class Confounds:
    regressors: np.ndarray  # frames x regressors
    censored: np.ndarray  # one flag for each frame
    description: str = ""


def choose_confounds(
    table: Table | None, n_frames: int, settings: Cleaning, found: bool = False
) -> Confounds:
    """nilearn's scrubbing strategy for an fMRIPrep table, and every column of any other.

    A table that was `found` beside the run must be fMRIPrep's.
    """
    if table is None:
        if settings.fd_threshold or settings.motion_format:
            raise InputError("Censoring by displacement needs a confounds table with the motion.")
        return Confounds(np.empty((n_frames, 0)), np.zeros(n_frames, bool))
    if len(table.values) != n_frames:
        raise InputError(
            f"{table.name} has {len(table.values)} rows, and its run has {n_frames} frames."
        )
    named = table.named()
    limit = _FD_LIMIT if settings.fd_threshold is None else settings.fd_threshold
    displacement = _displacement(table, settings) if limit else None
    censored = np.zeros(n_frames, bool) if displacement is None else displacement > limit
    scrubbing = "" if displacement is None else f"displacement over {limit:g} mm"
    missing = sorted({*_EXPANDED, _DISPLACEMENT} - named.keys())
    if found and missing:
        raise InputError(f"{table.name} has no {missing[0]} column; give the confounds to use.")
    if missing or not (found or _is_fmripreps(table)):
        wanted = [name != _DISPLACEMENT for name in table.keys] if table.columns else slice(None)
        regressors = table.values[:, wanted]
        regressors = regressors[:, ~np.isnan(regressors).all(axis=0)]
        what = f"{regressors.shape[1]} confound columns"
    else:
        cosines = [column for name, column in named.items() if name.startswith("cosine")]
        regressors = np.column_stack(
            [column for name in _EXPANDED for column in _expansions(named[name])] + cosines
        )
        what = "fMRIPrep's motion, white-matter and CSF signals, with their derivatives and squares"
        what += ", and its high-pass cosines" * bool(cosines)
        if limit:
            censored = _without_short_stretches(
                censored | (named.get("std_dvars", 0) > _DVARS_LIMIT)
            )
            scrubbing += f" or standardised DVARS over {_DVARS_LIMIT:g}" * ("std_dvars" in named)
        for name, column in named.items():
            if name.startswith("non_steady_state"):
                censored |= column > 0
    description = f"regression of {what}" + (
        f"; censoring of frames with {scrubbing}" if scrubbing else ""
    )
    return Confounds(_complete(table.name, regressors), censored, description)


def _is_fmripreps(table: Table) -> bool:
    """Its own table, under any name, and not someone's choice among its columns."""
    whole = {"std_dvars", "global_signal", "csf_derivative1_power2"} <= set(table.keys)
    return whole or ("std_dvars" in table.keys and "desc-confounds" in table.name)


def _expansions(column: np.ndarray) -> list[np.ndarray]:
    derivative = np.diff(column, prepend=np.nan)
    return [column, derivative, column**2, derivative**2]


def _complete(name: str, regressors: np.ndarray) -> np.ndarray:
    """A derivative has no first value: it takes the second, as in nilearn."""
    regressors = regressors.copy()
    regressors[0] = np.where(np.isnan(regressors[0]), regressors[1], regressors[0])
    gaps = np.flatnonzero(~np.isfinite(regressors).all(axis=1))
    if len(gaps):
        raise InputError(
            f"{name} has a missing or infinite value in row {gaps[-1] + 1} of its data."
        )
    return regressors


def _displacement(table: Table, settings: Cleaning) -> np.ndarray | None:
    """Framewise displacement (Power et al. 2012), as stated or from six motion columns."""
    named = table.named()
    if _DISPLACEMENT in named:
        return named[_DISPLACEMENT]
    if not (settings.fd_threshold or settings.motion_format):
        return None
    motion, layout = table.values[:, :6], settings.motion_format or _format_by_name(table)
    if named.keys() >= set(_MOTION):
        layout = settings.motion_format or "spm"
        order = _MOTION if layout == "spm" else _MOTION[3:] + _MOTION[:3]
        motion = np.column_stack([named[column] for column in order])
    if layout is None or motion.shape[1] < 6:
        raise InputError(
            f"Displacement cannot be computed from {table.name}: it needs a {_DISPLACEMENT} "
            "column, or six motion columns first and motion_format set to fsl, spm or afni."
        )
    return np.abs(np.diff(motion, axis=0, prepend=motion[:1])) @ np.array(_MOTION_UNITS[layout])


def _format_by_name(table: Table) -> str | None:
    """Only a table of just six columns is sure to be the one that its tool wrote."""
    name = table.name.lower()
    signs = {
        "fsl": name.endswith(".par"),
        "spm": name.startswith("rp_"),
        "afni": name.endswith(".1d"),
    }
    return next((key for key in signs if signs[key] and table.values.shape[1] == 6), None)


def _without_short_stretches(censored: np.ndarray) -> np.ndarray:
    from scipy.ndimage import binary_opening

    return ~binary_opening(~censored, np.ones(_SHORTEST_STRETCH, bool))
