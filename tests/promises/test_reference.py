"""The commands offer what docs/reference.md promises, and nothing more."""

import re
from pathlib import Path

from engine.cli import COMMANDS

REFERENCE = (Path(__file__).parents[2] / "docs/reference.md").read_text("utf-8")


def offered(command, name="gradclinic"):
    yield name, {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    for word, inner in getattr(command, "commands", {}).items():
        yield from offered(inner, f"{name} {word}")


def test_every_command_and_flag_is_listed_and_exists():
    table, shared = re.search(r"## Commands\n\n(.*?)\n\n(.*?)\n\n", REFERENCE, re.DOTALL).groups()
    usages = re.findall(r"`(gradclinic(?: [a-z]+)*)([^`]*)`", table)
    listed = {name: set(re.findall(r"--[a-z-]+", rest)) for name, rest in usages} | {"gradclinic author": set()}
    for word in re.findall(r"`([a-z]+)`", shared):
        listed[word if word == "gradclinic" else f"gradclinic {word}"].add("--lessons")
    assert dict(offered(COMMANDS)) == listed
