"""Installs gradclinic in a virtual environment of its own, on Linux, macOS or Windows. Other options go to pip."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TORCH = "torch==2.13.0"  # The release that the lessons' texts and figures come from.
NEVER_IMPORTED = r"site-packages[/\\].*\b(tests|altair|debugpy|django|mypyc|pydeck)[/\\]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--extras", default="", help="optional dependencies, such as dev,cluster")
    parser.add_argument("--folder", type=Path, default=ROOT / ".venv", help="the environment (default: .venv)")
    options, for_pip = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036 (nothing has checked the version yet)
        sys.exit(f"gradclinic needs Python 3.11 or newer, and {sys.executable} is {sys.version.split()[0]}.")
    folder = options.folder.absolute()
    programs = folder / ("Scripts" if sys.platform == "win32" else "bin")
    python = programs / "python"
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]

    print(f"Installing gradclinic in {folder}. The first time takes a few minutes.", flush=True)
    _require([sys.executable, "-m", "venv", folder])
    if subprocess.run([*pip, "--no-deps", "--only-binary=:all:", TORCH], stderr=subprocess.DEVNULL).returncode:
        print(f"pip could not get {TORCH} for this Python and system, so it will look for another release.", flush=True)
    _require([*pip, *for_pip, "--editable", f"{ROOT}[{options.extras}]" if options.extras else ROOT])
    # Quicker than pip's compiling, and on every core. A library may hold files that do not compile.
    compiler = [python, "-W", "ignore", "-m", "compileall", "-qq", "-j", "0", "-x", NEVER_IMPORTED]
    subprocess.run([*compiler, folder, ROOT / "engine", ROOT / "pages"])
    command = os.path.relpath(programs) if programs.is_relative_to(Path.cwd()) else programs
    print(f"Start the tutorial with: {Path(command, 'gradclinic')}")


def _require(command: "list[str | Path]") -> None:
    if subprocess.run(command).returncode:
        sys.exit("The installation failed. The message above says why.")


if __name__ == "__main__":
    main()
