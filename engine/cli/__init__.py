"""The `gradclinic` command. Commands import what they need when they run, so that --help stays instant."""

import io
import sys

import typer

from ..errors import UserError
from .commands import author, check, export, fix, grade, lessons, run, serve, site, workshop


def commands_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    for command in (serve, lessons, run, check, fix, grade, author, export, site, workshop):
        command.register(app)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names need not fit the terminal's encoding.
    try:
        commands_app()(prog_name="gradclinic")
    except UserError as error:
        from .output import refuse

        refuse(str(error), as_json="--json" in sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None])
        sys.exit(2)
