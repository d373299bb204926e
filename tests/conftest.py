import os

import pytest
from helpers import blocks, save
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
