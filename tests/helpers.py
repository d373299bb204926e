"""Small runs with known clusters, and the folders that other tools put them in."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation
from sklearn.metrics import adjusted_rand_score

AFFINE = from_matvec(3 * np.eye(3), [-20, -15, -10])
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]


def image(data, affine=AFFINE, code=4, t_r=2.0):
    made = nib.Nifti1Image(data, affine, dtype=data.dtype)
    made.set_sform(affine, code)
    made.header.set_xyzt_units("mm", "sec")
    if data.ndim == 4:
        made.header["pixdim"][4] = t_r
    return made


def blocks(seed=0, frames=80, noise=1.0, affine=AFFINE, shape=(14, 11, 8), **header):
    """A run of three slabs of unequal size along x, and their labels."""
    random = np.random.default_rng(seed)
    slabs = np.searchsorted([0.45, 0.78], (np.arange(shape[0]) + 0.5) / shape[0])
    truth = np.broadcast_to(slabs[:, None, None], shape)
    signal = random.standard_normal((3, frames))[truth]
    data = 1000 + 10 * (signal + noise * random.standard_normal((*shape, frames)))
    return image(data.astype(np.float32), affine, **header), (truth + 1).astype(np.int16)


def oblique(degrees=(13, -5, 8), sides=(3, 3, 3.3), origin=(-20, -15, -10)):
    return from_matvec(
        Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * sides, origin
    )


def reoriented(source, codes):
    wanted = nib.orientations.axcodes2ornt(codes)
    turned = source.as_reoriented(
        nib.orientations.ornt_transform(nib.io_orientation(source.affine), wanted)
    )
    turned.header["sform_code"] = source.header["sform_code"]  # which older nibabel resets
    return turned


def save(made, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    made.to_filename(path)
    return path


def values(source):
    return np.asarray((source if hasattr(source, "dataobj") else nib.load(source)).dataobj)


def ari(truth, labels):
    truth = truth if isinstance(truth, np.ndarray) else values(truth)
    return adjusted_rand_score(truth[truth > 0], labels[truth > 0])


def fmriprep_table(frames, seed=0):
    random = np.random.default_rng([seed, 1])
    table = {}
    for name in [*MOTION, "white_matter", "csf", "global_signal"]:
        column = pd.Series(random.standard_normal(frames) * 0.05 + 100 * (name not in MOTION))
        table[name], table[f"{name}_power2"] = column, column**2
        table[f"{name}_derivative1"] = column.diff()
        table[f"{name}_derivative1_power2"] = column.diff() ** 2
    table["cosine00"] = np.cos(np.pi * (np.arange(frames) + 0.5) / frames)
    table["framewise_displacement"] = np.r_[np.nan, np.full(frames - 1, 0.1)]
    table["framewise_displacement"][[20, 23, frames - 3]] = 0.9
    table["std_dvars"] = np.r_[np.nan, np.ones(frames - 1)]
    table["std_dvars"][40] = 2
    table["non_steady_state_outlier00"] = np.eye(frames)[0]
    table["a_comp_cor_00"] = random.standard_normal(frames)
    return pd.DataFrame(table)


def fmriprep_run(root, subject="01", scan="task-rest", space="space-MNI152NLin2009cAsym", seed=0):
    """Write a run with its sidecar, confounds and brain mask. Gives its path."""
    bold, truth = blocks(seed, frames=110, t_r=1.0)
    folder, start = root / f"sub-{subject}" / "func", f"sub-{subject}_{scan}"
    spaced = f"{start}_{space}" if space else start
    if not space.startswith("space-MNI"):
        bold.set_sform(AFFINE, 1)
    path = save(bold, folder / f"{spaced}_desc-preproc_bold.nii.gz")
    (folder / f"{spaced}_desc-preproc_bold.json").write_text(json.dumps({"RepetitionTime": 2.5}))
    mask = np.ones(truth.shape, np.uint8)
    mask[:, 0] = 0
    save(image(mask), folder / f"{spaced}_desc-brain_mask.nii.gz")
    table = folder / f"{start}_desc-confounds_timeseries.tsv"
    fmriprep_table(110, seed).to_csv(table, sep="\t", index=False, na_rep="n/a")
    return path
