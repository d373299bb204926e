"""Simulated runs with known networks, on the MNI152 template that nilearn ships."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import nibabel as nib
import numpy as np
from scipy import fft, ndimage
from scipy.spatial import KDTree

from .geometry.grid import Grid
from .geometry.space import Space

T_R = 2.0
_PATCHES = 60
_SHIFT_MM = 3.0
_BASELINE, _SIGNAL = 1000.0, 5.0


@dataclass(frozen=True)
class Simulation:
    bold: nib.Nifti1Image
    mask: nib.Nifti1Image  # grey matter
    networks: nib.Nifti1Image  # the truth
    confounds: Any  # with `motion`, a data frame of the six motion parameters


def simulate(
    voxel_mm: int = 4,
    n_frames: int = 150,
    n_networks: int = 7,
    *,
    noise: float = 2.5,
    seed: int = 0,
    person: int | None = None,
    motion: bool = False,
    specks: int = 0,
) -> Simulation:
    """Simulate a raw run with correlated networks, a global signal, drift and smooth noise.

    Parameters
    ----------
    noise : float
        The noise's standard deviation over a network signal's.
    seed : int
        Lays out the networks.
    person : int, optional
        Shift the layout's borders, by about 3 mm along each axis, as this person's own.
    motion : bool
        Add artefacts that follow head motion, and give their confounds table.
    specks : int
        Make the last network this many scattered balls of 19 voxels.
    """
    anatomy, grey, grid = _coarse_template(voxel_mm)
    random = np.random.default_rng([seed, 0 if person is None else person + 1])
    truth = _layout(grey, grid, n_networks - bool(specks), seed, None if person is None else random)
    if specks:
        voxels = np.argwhere(grey)
        truth[KDTree(random.choice(voxels, specks, replace=False)).query(voxels)[0] < 1.5] = (
            n_networks - 1
        )

    own = _slow(random, n_networks + 3, n_frames)
    courses = own[3:] + 0.5 * own[np.arange(n_networks) % 2] + 0.7 * own[2]
    frames = _fields(random, grey.shape, n_frames, 2.5 / voxel_mm) + random.standard_normal(
        (*grey.shape, n_frames), np.float32
    )
    frames *= noise / np.sqrt(2)
    frames += _fields(random, grey.shape, 1, 8 / voxel_mm) * np.linspace(-2, 2, n_frames)
    frames[grey] += courses[truth] * random.uniform(0.7, 1.3, (len(truth), 1))
    confounds = None
    if motion:
        confounds = _head_motion(random, n_frames)
        moved = (confounds - confounds.mean()) / confounds.std()
        frames += 1.5 * _fields(random, grey.shape, 6, 20 / voxel_mm) @ moved.to_numpy(np.float32).T
    baseline = _BASELINE * np.where(anatomy > 0.15, 1.2 - 0.4 * anatomy, 0.04)
    bold = grid.image(np.abs(baseline[..., None] + _SIGNAL * frames).round().astype(np.int16))
    bold.header.set_xyzt_units("mm", "sec")
    bold.header.set_zooms((*grid.voxel_size, T_R))
    networks = np.zeros(grey.shape, np.int16)
    networks[grey] = truth + 1
    return Simulation(bold, grid.image(grey.astype(np.uint8)), grid.image(networks), confounds)


@cache
def template() -> tuple[nib.Nifti1Image, nib.Nifti1Image]:
    """The T1 template and its grey-matter probability, at 1 mm."""
    from nilearn.datasets import load_mni152_gm_template, load_mni152_template

    anatomy, grey = (
        Grid(image.shape, image.affine, Space("MNI")).image(np.asarray(image.dataobj, np.float32))
        for image in (load_mni152_template(1), load_mni152_gm_template(1))
    )
    return anatomy, grey


@cache
def _coarse_template(voxel_mm: int) -> tuple[np.ndarray, np.ndarray, Grid]:
    anatomy, grey = template()
    shape = tuple(length // voxel_mm for length in anatomy.shape)

    def block_means(image: nib.Nifti1Image) -> np.ndarray:
        whole = np.asarray(image.dataobj)[tuple(slice(length * voxel_mm) for length in shape)]
        return whole.reshape([n for length in shape for n in (length, voxel_mm)]).mean(
            axis=(1, 3, 5)
        )

    scaling = nib.affines.from_matvec(voxel_mm * np.eye(3), [(voxel_mm - 1) / 2] * 3)
    grid = Grid(shape, anatomy.affine @ scaling, Space("MNI"))
    return block_means(anatomy), block_means(grey) > 0.35, grid


def _layout(
    grey: np.ndarray, grid: Grid, n_networks: int, seed: int, person: np.random.Generator | None
) -> np.ndarray:
    """Patches that mirror each other across the midline, dealt out to the networks."""
    random = np.random.default_rng([seed, 0, 1])
    positions = nib.affines.apply_affine(grid.affine, np.argwhere(grey))
    centres = random.choice(
        positions[positions[:, 0] > 0], max(_PATCHES, 3 * n_networks), replace=False
    )
    if person:
        positions += _SHIFT_MM * _fields(person, grey.shape, 3, 15 / grid.voxel_size[0])[grey]
    positions[:, 0] = np.abs(positions[:, 0])
    return KDTree(centres).query(positions)[1] % n_networks


def _fields(
    random: np.random.Generator, shape: tuple[int, ...], count: int, sigma: float
) -> np.ndarray:
    white = random.standard_normal((*shape, count), np.float32)
    fields = ndimage.gaussian_filter(white, sigma, mode="wrap", axes=(0, 1, 2))
    return fields / fields.std()


def _slow(random: np.random.Generator, count: int, n_frames: int) -> np.ndarray:
    """Signals of unit variance between 0.01 and 0.1 Hz."""
    hertz = fft.rfftfreq(n_frames, T_R)
    spectra = fft.rfft(random.standard_normal((count, n_frames))) * ((hertz > 0.01) & (hertz < 0.1))
    signals = fft.irfft(spectra, n_frames)
    return signals / signals.std(axis=1, keepdims=True)


def _head_motion(random: np.random.Generator, n_frames: int) -> Any:
    """A slow wander with a few jerks: translations in mm, and rotations in radians."""
    import pandas as pd

    steps = 0.03 * random.standard_normal((n_frames, 6))
    steps[random.choice(n_frames, max(1, n_frames // 40), replace=False)] *= 8
    columns = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
    return pd.DataFrame(steps.cumsum(axis=0) / ([1] * 3 + [50] * 3), columns=columns)
