"""The `gradclinic` command. Commands import what they need when they run, so that --help stays instant."""

import io
import sys
from functools import wraps

import typer

from ..errors import UserError
from .commands import author, check, export, fix, grade, lessons, run, serve, site, workshop

SLIM_COMMANDS = ("check", "fix", "lessons")  # Those that work after `pip install ./slim`.


def commands_app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    for command in (serve, lessons, run, check, fix, grade, author, export, site, workshop):
        command.register(app)
    _guard_the_tutorial(app)
    return app


def _guard_the_tutorial(app: typer.Typer) -> None:
    """Make every other command ask for the tutorial's libraries, in the callback that runs before each of them."""
    assert app.registered_callback and app.registered_callback.callback
    callback = app.registered_callback.callback

    @wraps(callback)
    def guarded(context: typer.Context, **options: object) -> None:
        if context.invoked_subcommand not in SLIM_COMMANDS:
            from ..extras import require_tutorial

            require_tutorial()
        callback(context, **options)

    app.registered_callback.callback = guarded


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names need not fit the terminal's encoding.
    try:
        commands_app()(prog_name="gradclinic")
    except UserError as error:
        from .output import refuse

        refuse(str(error), as_json="--json" in sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None])
        sys.exit(2)
