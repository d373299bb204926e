"""Who stands out, and which results follow head motion."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, lgamma

import numpy as np

from .gathering import Analysis
from .person import Person

# The sign of the direction in which each figure is worse.
WORSE = {
    "mean_fd": 1,
    **dict.fromkeys(["frames_kept", "minutes_kept", "degrees_of_freedom"], -1),
    **dict.fromkeys(["registration_margin", "reliability", "homogeneity", "group_dice"], -1),
}
FEWEST_PEOPLE, OUTLYING, FALSE_DISCOVERIES = 5, 3.5, 0.05
# Where most people have the very same figure, a slightly different one is no outlier.
_LEAST_SPREAD = 0.05


def outliers(people: Sequence[Person]) -> list[list[str]]:
    """For each person, the figures whose robust z-score is far on the bad side."""
    marks: list[list[str]] = [[] for _ in people]
    for name, sign in WORSE.items():
        values = np.array([person.quality.get(name) for person in people], float)
        if np.isfinite(values).sum() >= FEWEST_PEOPLE:
            median = np.nanmedian(values)
            spread = max(1.4826 * np.nanmedian(abs(values - median)), _LEAST_SPREAD * abs(median))
            for at in np.flatnonzero(sign * (values - median) > OUTLYING * spread):
                marks[at].append(name)
    for person, marked in zip(people, marks, strict=True):
        if person.quality.get("registration_failure"):
            marked.append("registration_failure")
    return marks


def shares(analysis: Analysis) -> np.ndarray:
    """People x labels. An individual map that lacks a label has none of it."""
    table = np.full((len(analysis.described), len(analysis.table)), np.nan)
    for row, person in zip(table, analysis.described, strict=True):
        own, common = _places(analysis, person)
        row[:] = 0 if analysis.individual else np.nan
        row[common] = person.sizes["share"][own]
    return table


def connections(analysis: Analysis) -> tuple[np.ndarray, np.ndarray]:
    """Pairs x 2 places among the labels, and people x pairs."""
    people, count = analysis.described, len(analysis.table)
    between = all(each.connectivity is None or each.connectivity.ndim == 2 for each in people)
    pairs = np.triu_indices(count) if between else np.diag_indices(count)
    table = np.full((len(people), len(pairs[0])), np.nan, np.float32)
    for row, person in zip(table, people, strict=True):
        if (values := person.connectivity) is not None:
            own, common = _places(analysis, person)
            matrix = np.full((count, count), np.nan, np.float32)
            values = values if values.ndim == 2 else np.diag(values)
            matrix[np.ix_(common, common)] = values[np.ix_(own, own)]
            row[:] = matrix[pairs]
    return np.column_stack(pairs), table


def _places(analysis: Analysis, person: Person) -> tuple[np.ndarray, np.ndarray]:
    labels = np.array([label or 0 for label in person.labels])
    return np.flatnonzero(labels), np.searchsorted(analysis.numbers, labels[labels > 0])


def motion_trends(analysis: Analysis) -> list[str] | None:
    """What follows head motion, the strongest first. None if that of too few people is known."""
    motion = np.array([person.quality.get("mean_fd") for person in analysis.described], float)
    if np.isfinite(motion).sum() < FEWEST_PEOPLE or not analysis.table:
        return None
    names = [analysis.table[label][0] for label in analysis.numbers]
    sizes, (pairs, table) = following(motion, shares(analysis)), connections(analysis)
    trends = [(f"the size of {names[at]}", rho) for at, rho in sizes.items()]
    for at, rho in following(motion, table).items():
        a, b = pairs[at]
        between = f"the connection of {names[a]} with {names[b]}"
        trends.append((f"the connectivity within {names[a]}" if a == b else between, rho))
    return [f"{what} (rho {rho:+.2f})" for what, rho in sorted(trends, key=lambda at: -abs(at[1]))]


def following(motion: np.ndarray, table: np.ndarray) -> dict[int, float]:
    """Spearman's rho for the columns that pass Benjamini and Hochberg's test."""
    from scipy import stats

    known = np.isfinite(table) & np.isfinite(motion)[:, None]
    tested = np.flatnonzero(known.sum(axis=0) >= FEWEST_PEOPLE)
    if not tested.size:
        return {}
    known, counts = known[:, tested], known[:, tested].sum(axis=0)
    first, second = (
        np.where(known, stats.rankdata(np.where(known, each, np.inf), axis=0) - (counts + 1) / 2, 0)
        for each in (motion[:, None], table[:, tested])
    )
    lengths = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    rho = ((first * second).sum(axis=0) / np.maximum(lengths, 1e-12)).clip(-1, 1)
    t = abs(rho) * np.sqrt((counts - 2) / np.maximum(1 - rho**2, 1e-12))
    # Even a perfect order arises by chance, in two of n! orders.
    least = [2 * exp(-lgamma(count + 1)) for count in counts.tolist()]
    adjusted = stats.false_discovery_control(np.maximum(2 * stats.t.sf(t, counts - 2), least))
    passed = adjusted < FALSE_DISCOVERIES
    return dict(zip(tested[passed].tolist(), rho[passed].tolist(), strict=True))
