"""The lines to name for a place where a value lost its graph."""

import ast
from collections.abc import Collection

from ..records import Cut, FindingSite, Trace
from .syntax import enclosing, rebound, statement_at
from .wording import cut_by, site

SWITCHES = ("no_grad", "inference_mode", "set_grad_enabled")


def cut_sites(trace: Trace, cut: Cut) -> list[FindingSite]:
    statement = statement_at(trace, cut.site)
    if cut.how == "operation" and cut.op in ("detach", "data") and statement and cut.op not in ast.unparse(statement):
        return site(trace, "cause", cut.site, "this call gives values without their graph")  # Such as state_dict().
    if cut.how != "no-grad":
        return site(trace, "cause", cut.site, cut_by(cut))
    if name := rebound(trace, statement):
        return site(trace, "cause", cut.site, f"replaces {name} with a new tensor that requires no gradient")
    off = "gradient recording is turned off here"
    switch = switch_around(trace, cut.site, SWITCHES, off) or site(trace, "cause", cut.switch, f"{off}, and left off")
    return switch + site(trace, "cause", cut.site, cut_by(cut))


def switch_around(trace: Trace, index: int | None, names: Collection[str], label: str) -> list[FindingSite]:
    """The nearest `with` block or decorator around a site that has one of these names."""
    for frame in trace.stack(index):
        for statement in enclosing(trace, frame):
            managers = [item.context_expr for item in statement.items] if isinstance(statement, ast.With) else []
            for manager in (*managers, *getattr(statement, "decorator_list", ())):
                if any(name in ast.unparse(manager) for name in names):
                    return [FindingSite("cause", frame.file, manager.lineno, label)]
    return []
