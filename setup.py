"""What pyproject.toml cannot say: which parts of requirements.txt an install takes, and where it is built."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import setup

sys.path.insert(0, str(Path(__file__).parent))
from engine.extras import requirements


def build(dependencies: list[str]) -> None:
    """Build in a new folder. setuptools never empties build/, so a file that was deleted would be installed again."""
    with TemporaryDirectory() as scratch:
        setup(
            script_name="setup.py",  # Or slim/ would install this file as a module.
            install_requires=dependencies,
            options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
        )


if __name__ == "__main__":
    build(requirements("slim", "pictures", "tutorial"))
