"""Set up a checkout from nothing, then show the demo or run the tests.

    python scripts/start.py demo
    python scripts/start.py test [pytest's arguments]

Python packages go into .venv. On Debian and Ubuntu, Qt's libraries and Xvfb come from apt.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
XCB = "cursor0 icccm4 image0 keysyms1 randr0 render-util0 shape0 xinerama0 xfixes0"
DEBIAN_PACKAGES = [
    *("xvfb", "xauth", "libgl1-mesa-dri", "libglx-mesa0", "libgl1", "libegl1", "libdbus-1-3"),
    *("libxkbcommon-x11-0", "libfontconfig1", "fonts-dejavu-core"),
    *(f"libxcb-{name}" for name in XCB.split()),
]


def install_system_packages():
    if not shutil.which("apt-get"):
        return
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", *DEBIAN_PACKAGES]
    found = subprocess.run(query, capture_output=True, text=True)
    if found.returncode or set(found.stdout.split()) != {"installed"}:
        apt = [
            *(["sudo"] if os.geteuid() else []),
            "env",
            "DEBIAN_FRONTEND=noninteractive",
            "apt-get",
        ]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--yes", *DEBIAN_PACKAGES], check=True)


def install_python_packages():
    wanted, installed = (ROOT / "pyproject.toml").read_bytes(), VENV / "installed.toml"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    subprocess.run([PYTHON, "-m", "pip", "install", "--editable", ".[dev]"], cwd=ROOT, check=True)
    installed.write_bytes(wanted)


def main(action="", *arguments):
    if action not in ("demo", "test"):
        return __doc__
    if sys.version_info < (3, 11):  # noqa: UP036
        return "napari-fmriclust needs Python 3.11 or later."
    if action == "test" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        install_system_packages()
    install_python_packages()
    if action == "demo":
        return subprocess.call([PYTHON, "-m", "napari_fmriclust", "demo", *arguments])
    return subprocess.call([PYTHON, "-m", "pytest", *arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
