"""Print the tables of docs/benchmarks.md, with each peer measured in the same run.

    python benchmarks/run.py DATA [--only SECTION ...] [--work DIR]

DATA holds rest/, atlases/ and graphs/, and has phantom.py beside it.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

from common import Data

SECTIONS = ("graphs", "accuracy", "speed", "window", "study")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--work", type=Path, help="Keeps the phantoms (3 GB) for the next run.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        if len(arguments.only) == 1:
            warnings.simplefilter("ignore")
            import_module(arguments.only[0]).main(Data(arguments.data.resolve(), work.resolve()))
            return
        # A process for each section, so that none finds libraries loaded by another.
        for section in arguments.only:
            again = [sys.executable, __file__, arguments.data, "--work", work, "--only", section]
            subprocess.run(again, check=True)


if __name__ == "__main__":
    main()
