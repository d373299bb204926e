"""The templates that nilearn ships, which need no network."""

from __future__ import annotations

from functools import cache

import numpy as np

from ..geometry.greyordinates import SIDE_NAMES, Cortex, Greyordinates
from ..geometry.grid import Grid
from ..geometry.space import Space
from .meshes import FSAVERAGE5_VERTICES, HemisphereFiles, surface_space
from .volume import ArrayVolume, Volume


@cache
def mni_template() -> Volume:
    """The ICBM152 2009 T1 template, at 1 mm."""
    from nilearn.datasets import load_mni152_template

    image = load_mni152_template(1)
    return ArrayVolume(
        name="MNI152 template",
        geometry=Grid(image.shape, image.affine, Space("MNI")),
        n_frames=1,
        array=np.asarray(image.dataobj, np.float32)[..., None],
    )


@cache
def fsaverage5() -> Greyordinates:
    count = FSAVERAGE5_VERTICES
    cortices = tuple(
        Cortex(side, count, np.arange(count), HemisphereFiles(side, count, "fsaverage5"))
        for side in SIDE_NAMES
    )
    return Greyordinates(cortices, surface_space("", count))
