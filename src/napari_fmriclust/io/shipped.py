"""The files that come with nilearn. Asking `nilearn.datasets` for them would take 1.2 s."""

from importlib.resources import files
from pathlib import Path

from ..geometry.greyordinates import SIDE_NAMES, Side


def mni_template_path() -> Path:
    return _folder() / "mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"


def fsaverage5_path(kind: str, side: Side) -> Path:
    return _folder() / "fsaverage5" / f"{kind}_{SIDE_NAMES[side]}.gii.gz"


def _folder() -> Path:
    return Path(str(files("nilearn")), "datasets", "data")
