"""The `gradclinic` command. Commands import what they need when they run, so that --help stays instant."""

import importlib
import io
import pkgutil
import sys

import typer

from ..errors import UserError
from . import commands


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names need not fit the terminal's encoding.
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    try:
        app(prog_name="gradclinic")
    except UserError as error:
        from .output import refuse

        refuse(str(error), as_json="--json" in sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None])
        sys.exit(2)
