"""What every command's output has in common."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

JSON_FORMAT = 1
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]


def console() -> "Console":
    """Lessons and scripts are users' text, so nothing in them is read as markup."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def print_json(**fields: object) -> None:
    print(json.dumps({"format": JSON_FORMAT, **fields}, allow_nan=False))


def refuse(reason: str, *, as_json: bool) -> None:
    from ..render.terminal import printable

    print(f"gradclinic: {printable(reason)}", file=sys.stderr)
    if as_json:
        print_json(error=reason)
