import subprocess
import sys

SCRIPT = """
import sys
from napari_fmriclust import cluster

def loaded():
    return [name for name in ("numba", "scipy.sparse", "pandas", "torch") if name in sys.modules]

stages, interval = {}, sys.getswitchinterval()
cluster(sys.argv[1], progress=lambda stage, _: stages.setdefault(stage, loaded()))
assert stages["Checking the input"] == [], stages
assert stages["Cleaning"] == ["numba", "scipy.sparse"], stages
assert sys.getswitchinterval() == interval
"""


def test_libraries_load_while_the_run_is_read(run_file):
    done = subprocess.run([sys.executable, "-c", SCRIPT, run_file], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
