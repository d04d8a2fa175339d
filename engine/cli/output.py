"""What every command's output has in common."""

import json
import sys
from typing import Annotated

import typer

JSON_FORMAT = 1
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]


def print_json(**fields: object) -> None:
    print(json.dumps({"format": JSON_FORMAT, **fields}, allow_nan=False))


def refuse(reason: str, *, as_json: bool) -> None:
    from ..render.terminal import printable

    print(f"gradclinic: {printable(reason)}", file=sys.stderr)
    if as_json:
        print_json(error=reason)
