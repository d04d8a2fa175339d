"""Nothing connects the loss to a tensor that requires a gradient."""

import ast

from ..records import Cut, Failure, Finding, FindingSite, Trace
from .syntax import enclosing
from .wording import Advice, cut_by, during, raised, site

_SWITCHES = ("no_grad", "inference_mode", "set_grad_enabled")
_REASONS = {
    "no-grad": ("Nothing was recorded, because recording was off during the forward pass.", "Turn it on for training."),
    "frozen": (
        "Nothing was recorded, because the parameters that it uses are frozen.",
        "Unfreeze those that should train.",
    ),
    "function": (
        "A custom Function, which a reentrant checkpoint is, looks only at its inputs, not at the parameters inside.",
        "For a checkpoint, pass use_reentrant=False.",
    ),
    "operation": (
        "Here that record is cut.",
        "Compute the loss from values that are still in the graph, with operations that have a gradient.",
    ),
}


def explain(trace: Trace, failure: Failure) -> Finding:
    loss = failure.loss or "the loss"
    sites = [found for cut in failure.cuts for found in cut_sites(trace, cut)]
    if "differentiated Tensor" in failure.message:
        message = f"{loss} has no gradient path to a tensor that autograd.grad was asked about"
        explanation = (
            "A slice, a copy or a reshaped version made afterwards is another tensor, which the graph never saw."
        )
        remedy = "Ask about the very tensor that went into the forward pass, with requires_grad set before that pass."
    else:
        message = f"{loss} has no gradient path to any parameter"
        explanation, remedy = _why(failure.cuts, loss)
    sites += site(trace, "failure", failure.site, f"no path to follow from {loss}{during(failure)}")
    will_not_help = "Calling requires_grad_() on the loss stops the error, but no gradient reaches the parameters."
    finding = raised("no-grad-path", failure, message, sites, Advice(explanation, remedy, will_not_help))
    finding.tensor = failure.loss
    return finding


def cut_sites(trace: Trace, cut: Cut) -> list[FindingSite]:
    if cut.how != "no-grad":
        return site(trace, "cause", cut.site, cut_by(cut))
    off = "gradient recording is turned off here"
    switch = _enclosing_switch(trace, cut, off)
    return (switch or site(trace, "cause", cut.switch, f"{off}, and left off")) + site(
        trace, "cause", cut.site, cut_by(cut)
    )


def _enclosing_switch(trace: Trace, cut: Cut, label: str) -> list[FindingSite]:
    for frame in trace.stack(cut.site):
        for statement in enclosing(trace, frame):
            managers = [item.context_expr for item in statement.items] if isinstance(statement, ast.With) else []
            for manager in (*managers, *getattr(statement, "decorator_list", ())):
                if any(name in ast.unparse(manager) for name in _SWITCHES):
                    return [FindingSite("cause", frame.file, manager.lineno, label)]
    return []


def _why(cuts: list[Cut], loss: str) -> tuple[str, str]:
    follows = f"Backward follows the recorded operations from {loss} down to the parameters"
    if not cuts:
        return (
            f"{follows}, and nothing that {loss} was computed from requires a gradient.",
            "Set requires_grad on what should train.",
        )
    reason, remedy = _REASONS[cuts[0].how]
    return f"{follows}. {reason}", remedy
