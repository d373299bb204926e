"""A picture of a map over anatomy, in the three planes."""

from __future__ import annotations

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from nibabel.affines import from_matvec

from ..geometry.grid import Grid
from ..io.image import BrainImage
from ..results.parcellation import Parcellation

_COLUMNS, _PIXELS = 6, 220


def draw_slices(figure: Figure, parcellation: Parcellation, anatomy: BrainImage) -> None:
    points = parcellation.geometry.positions(np.flatnonzero(parcellation.values))
    background = np.nan_to_num(anatomy.frame().astype(np.float32))
    darkest, brightest = np.percentile(background[::7], [1, 99.7])
    numbers = np.unique(parcellation.labels[parcellation.labels > 0])
    colors = to_rgba_array([parcellation.color_of(label) for label in numbers.tolist()], 0.65)
    side = 1.2 * np.ptp(points, axis=0).max() + 2 * parcellation.geometry.spacing
    corner = (points.min(axis=0) + points.max(axis=0) - side) / 2

    figure.set_facecolor("black")
    for row, cut in zip(figure.subplots(3, _COLUMNS), (2, 1, 0), strict=True):
        levels = np.quantile(points[:, cut], np.linspace(0.1, 0.9, _COLUMNS), method="nearest")
        for axes, level in zip(row, levels, strict=True):
            origin = np.where(np.arange(3) == cut, level, corner)
            shape = tuple(1 if axis == cut else _PIXELS for axis in range(3))
            plane = Grid(shape, from_matvec(np.eye(3) * side / _PIXELS, origin))
            grey = (
                anatomy.geometry.resample(background, plane, linear=True)
                .reshape(shape)
                .squeeze(cut)
                .T
            )
            labels = (
                parcellation.geometry.resample(parcellation.values, plane)
                .reshape(shape)
                .squeeze(cut)
                .T
            )
            axes.imshow(grey, cmap="gray", vmin=darkest, vmax=brightest, origin="lower")
            overlay = colors[np.searchsorted(numbers, labels)] * (labels > 0)[..., None]
            axes.imshow(overlay, origin="lower", interpolation="nearest")
            axes.set_axis_off()
            left, right = ("PA" if cut == 0 else "LR") if parcellation.geometry.oriented else "??"
            for x, y, text in (
                (0.04, 0.92, left),
                (0.96, 0.92, right),
                (0.5, 0, f"{'xyz'[cut]} = {level:.3g}"),
            ):
                axes.text(x, y, text, color="white", ha="center", transform=axes.transAxes)
