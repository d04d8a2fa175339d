"""The project above this folder, with only the libraries that `check`, `fix`, `watch()` and `%load_ext` need.

It has the same name and files as the whole install, so either one replaces the other cleanly.
"""

import os
import runpy
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

os.chdir(ROOT)  # setuptools reads the pyproject.toml of the current folder.
project = runpy.run_path(str(ROOT / "setup.py"))
project["build"](project["requirements"]("slim"))
