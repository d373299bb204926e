"""A small head that drifts and moves, with known networks."""

from functools import cache
from typing import NamedTuple

import numpy as np
from helpers import image
from scipy import ndimage, signal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from napari_fmriclust.settings import Cleaning
from napari_fmriclust.signals.inputs import Inputs
from napari_fmriclust.signals.preparation import prepare

SHAPE, SIDES, FRAMES, NETWORKS = (34, 40, 26), np.array([5.5, 5.5, 6.0]), 120, 5
AFFINE = np.diag([*SIDES, 1])


class Head(NamedTuple):
    data: np.ndarray
    truth: np.ndarray  # 0 in the air, and in a core of tissue with no signal
    brain: np.ndarray

    @property
    def mask(self):
        return on_grid((self.truth > 0).astype(np.uint8))


def on_grid(data, **header):
    return image(data, AFFINE, **header)


def prepared(bold, confounds=None, mask=None, **options):
    bold = on_grid(bold) if isinstance(bold, np.ndarray) else bold
    return prepare(Inputs.open(bold, mask, confounds), Cleaning(**options))


@cache
def still_head(seed=0):
    random = np.random.default_rng(seed)
    places = np.moveaxis(np.indices(SHAPE), 0, -1) * SIDES - np.array(SHAPE) * SIDES / 2
    radius = np.linalg.norm(places / [66, 82, 56], axis=-1)
    brain, grey = radius < 1, (radius < 1) & (radius > 0.65)
    truth = np.zeros(SHAPE, np.int16)
    centres = random.choice(places[grey], 30, replace=False)
    truth[grey] = 1 + KDTree(centres).query(places[grey])[1] % NETWORKS
    band = signal.butter(2, [0.01, 0.1], "band", fs=0.5, output="sos")
    courses = signal.sosfilt(band, random.standard_normal((NETWORKS + 1, 2 * FRAMES)))[:, FRAMES:]
    courses /= courses.std(axis=1, keepdims=True)
    folds = ndimage.gaussian_filter(random.standard_normal(SHAPE), 1.2)
    anatomy = 30 + brain * (800 + 80 * folds / folds.std())
    data = anatomy[..., None] + 8 * random.standard_normal((*SHAPE, FRAMES))
    data[grey] += 4 * (courses[truth[grey]] + 0.5 * courses[0])
    return Head(data.astype(np.float32), truth, brain)


def wander(mm, seed=0):
    """Frames x 6 poses, each spanning `mm`, with turns as arcs on a 50 mm sphere."""
    walk = np.random.default_rng(seed).standard_normal((FRAMES, 6)).cumsum(axis=0)
    return (walk - walk.mean(axis=0)) / np.ptp(walk, axis=0) * mm * np.repeat([1, 0.5], 3)


def moved(data, poses):
    frames, centre = [], np.array(SHAPE) / 2
    for frame, pose in zip(np.moveaxis(data, -1, 0), poses, strict=True):
        turn = Rotation.from_rotvec(-pose[3:] / 50).as_matrix() * SIDES / SIDES[:, None]
        offset = centre - turn @ centre - pose[:3] / SIDES
        frames.append(ndimage.affine_transform(frame, turn, offset, order=2, mode="nearest"))
    return np.stack(frames, axis=-1)


def drifting(data, percent=2):
    time = np.linspace(0, 1, data.shape[-1])
    maps = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=(*SHAPE, 2)), (4, 4, 4, 0))
    courses = np.stack([1.5 * np.exp(-4 * time), np.cos(2 * np.pi * time) / 2])
    return (data * (1 + percent / 100 * maps / maps.std() @ courses)).astype(np.float32)


@cache
def restless_head():
    head = still_head()
    return head._replace(data=moved(drifting(head.data), wander(1)))
