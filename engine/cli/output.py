"""What every command's output has in common."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

JSON_FORMAT = 1
json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on standard output.")
PATH = click.Path(path_type=Path)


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
