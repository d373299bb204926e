import os

import numpy as np
import pytest
import requests
from helpers import blocks, image, save
from hypothesis import settings

from napari_fmriclust import simulate

# An empty path keeps napari from reading or writing the developer's own preferences.
os.environ["NAPARI_CONFIG"] = ""
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def brain():
    return simulate(voxel_mm=6, n_frames=120)


@pytest.fixture
def run_file(tmp_path):
    return save(blocks()[0], tmp_path / "bold.nii.gz")


@pytest.fixture
def nilearn_data(tmp_path, monkeypatch):
    """A folder as nilearn's fetchers leave it, and no network."""

    def offline(*args, **kwargs):
        raise requests.ConnectionError

    monkeypatch.setattr(requests.Session, "send", offline)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = tmp_path / "yeo_2011" / "Yeo_JNeurophysiol11_MNI152"
    for count in 7, 17:
        labels = (1 + np.arange(14 * 11 * 8) * count // (14 * 11 * 8)).reshape(14, 11, 8, 1)
        for mask in "", "_LiberalMask":
            name = f"Yeo2011_{count}Networks_MNI152_FreeSurferConformed1mm{mask}.nii.gz"
            save(image(labels.astype(np.float32), code=1), folder / name)
        rows = [f"{at:3d} {count}Networks_{at} {at} 18 134 0" for at in range(1, count + 1)]
        table = "\n".join(["  0 NONE 0 0 0 0", *rows])
        (folder / f"Yeo2011_{count}Networks_ColorLUT.txt").write_text(table)
    (folder / "FSL_MNI152_FreeSurferConformed_1mm.nii.gz").touch()
    folder = tmp_path / "schaefer_2018"
    start = "Schaefer2018_100Parcels_7Networks_order"
    parcels = image(np.tile(np.arange(101, dtype=np.int16)[:, None, None], (1, 2, 2)))
    save(parcels, folder / f"{start}_FSLMNI152_1mm.nii.gz")
    rows = [f"{at}\t7Networks_LH_Vis_{at}\t120\t18\t{at}\t0\n" for at in range(1, 101)]
    (folder / f"{start}.txt").write_text("".join(rows))
    return tmp_path
