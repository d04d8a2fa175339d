"""Nothing connects the loss to a tensor that requires a gradient."""

import ast

from ..records import Cut, Failure, Finding, FindingSite, Trace
from .syntax import enclosing
from .wording import LEAVES_TORCH, Advice, cut_by, during, raised, site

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
    "gradient": (
        "A gradient is a plain value, unless the pass that computed it was recorded too.",
        "To differentiate it again, pass create_graph=True to that autograd.grad.",
    ),
    "operation": (
        "Here that record is cut.",
        "Compute the loss from values that are still in the graph, with operations that have a gradient.",
    ),
}
_WILL_NOT_HELP = "Calling requires_grad_() on the loss stops the error, but no gradient reaches the parameters."
_NOT_RECORDED = Advice(
    "That tensor does not require a gradient, so its part in the forward pass was not recorded.",
    "Set requires_grad on it before the forward pass, or leave it out if it is frozen on purpose.",
    "Setting requires_grad after the forward pass only changes the error: nothing is recorded in hindsight.",
)
_UNUSED = Advice(
    "Either the forward pass did not use that tensor, or a cut such as detach() lies between the two, or it is a "
    "slice or a copy of the one that was used.",
    "Ask about the very tensor that went into the forward pass. If it is meant to be unused, pass allow_unused=True.",
    "If its gradient is wanted, allow_unused=True only stops the error: that gradient is then None.",
)


def explain(trace: Trace, failure: Failure) -> Finding:
    loss = failure.loss or "the loss"
    sites = [found for cut in failure.cuts for found in cut_sites(trace, cut)]
    if "differentiated Tensor" in failure.message:
        message = f"{loss} has no gradient path to a tensor that autograd.grad was asked about"
        advice = _UNUSED if "not have been used" in failure.message else _NOT_RECORDED
    else:
        message = f"{loss} has no gradient path to any parameter"
        advice = Advice(*_why(failure.cuts, loss), _WILL_NOT_HELP)
    sites += site(trace, "failure", failure.site, f"no path to follow from {loss}{during(failure)}")
    finding = raised("no-grad-path", failure, message, sites, advice)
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
            "Check that the model's output goes into it, and that what should train has requires_grad set.",
        )
    reason, remedy = _REASONS[cuts[0].how]
    if cuts[0].op in LEAVES_TORCH:
        reason = "This is most likely the cut: values cannot be followed outside torch, and this one left it last."
    return f"{follows}. {reason}", remedy
