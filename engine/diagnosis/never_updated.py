"""Parameters that look meant to train, and do not. Leaving some out can be deliberate, so most cases are questions."""

from collections.abc import Callable, Iterator

from ..records import Finding, FindingSite, Optimizer, Parameter, Severity, Trace
from .no_grad_path import cut_sites
from .wording import listing, site, tidy

_LEAST_STEPS = 3


def find(trace: Trace) -> Iterator[Finding]:
    idle = [finding for number in range(len(trace.optimizers)) for finding in _of_optimizer(trace, number)]
    yield from _first_of_each(idle)
    # An optimizer built for the wrong model also leaves the right one without: that is one bug.
    if not any(finding.severity == "warning" for finding in idle):
        yield from _without_optimizer(trace)
        yield from _built_anew(trace)


def _first_of_each(findings: list[Finding]) -> Iterator[Finding]:
    by_cause = {tuple((s.file, s.line) for s in one.sites if s.role == "cause"): one for one in reversed(findings)}
    yield from reversed(by_cause.values())


def _of_optimizer(trace: Trace, number: int) -> Iterator[Finding]:
    optimizer = trace.optimizers[number]
    members = [p for p in trace.parameters if p.optimizer == number and p.trainable]
    if not optimizer.steps:
        yield from _never_stepped(trace, optimizer, members)
    if optimizer.steps < _LEAST_STEPS or not members:
        return
    stepped = site(trace, "failure", optimizer.step_site, f"{optimizer.name} has stepped {optimizer.steps:,} times")
    starved = [p for p in members if not p.nonzero and not p.written]
    if not any(p.nonzero for p in members):
        yield from _dead_optimizer(trace, optimizer, members, stepped)
    elif cut_off := [p for p in starved if p.cuts and not p.updates]:
        sites = [found for cut in cut_off[0].cuts for found in cut_sites(trace, cut)]
        explanation = f"The forward pass uses it and {optimizer.name} holds it, but every path to the loss is cut."
        yield _finding(
            cut_off, "question", "{} never gets a gradient. Is it meant to train?", sites + stepped, explanation
        )


def _dead_optimizer(
    trace: Trace, optimizer: Optimizer, members: list[Parameter], stepped: list[FindingSite]
) -> Iterator[Finding]:
    severity: Severity = "warning"
    cuts = next((loss.cuts for loss in trace.losses if loss.cuts), None) or next(
        (p.cuts for p in members if p.cuts), []
    )
    others = [p.network for p in trace.parameters if p.optimizer is None and p.received and p.is_parameter]
    message = f"{optimizer.name} never has a gradient to apply, so {{}} does not train"
    if optimizer.wiped_at is not None:
        sites = site(trace, "cause", optimizer.wiped_at, "clears the gradients before the step can use them")
        explanation = (
            "The order is: clear, backward, step. Here they are cleared between the backward pass and the step."
        )
    elif any(p.updates for p in members):
        if trace.overwrites:  # That explains it, and has its own finding.
            return
        severity = "question"
        sites = site(
            trace, "cause", trace.losses[0].site if trace.losses else None, "gives a gradient that is all zeros"
        )
        explanation = "The loss does not change with them. Rounding, sign, a clamp or a dead activation can do that."
    elif cuts and (not others or any(p.used for p in members)):
        sites = [found for cut in cuts for found in cut_sites(trace, cut)]
        explanation = "The backward pass runs, but the graph is cut before it gets to them, so each step does nothing."
    else:
        sites = site(trace, "cause", optimizer.site, "built for parameters that no loss reaches")
        explanation = "No backward pass reaches the parameters that it holds, so each step does nothing."
        if others:
            message = f"{optimizer.name} holds parameters that no loss reaches, so {listing(others)} does not train"
            explanation += f" The gradients go to {listing(others)}. Build the optimizer from the model that runs."
    yield _finding(members, severity, message, sites + stepped, explanation, lambda p: p.network)


def _never_stepped(trace: Trace, optimizer: Optimizer, members: list[Parameter]) -> Iterator[Finding]:
    waiting = [p for p in members if p.received >= _LEAST_STEPS and not p.written and not p.updates]
    if waiting and len(waiting) == len(members) and trace.ending == "finished":
        severity: Severity = "warning" if optimizer.zero_grads >= _LEAST_STEPS else "question"
        sites = site(trace, "cause", optimizer.site, f"built here, and {optimizer.name}.step() is never called")
        message = f"{optimizer.name} never steps, so {{}} does not train"
        explanation = "backward() only fills .grad. It is the step that changes the parameters."
        yield _finding(waiting, severity, message, sites, explanation, lambda p: p.network)


def _without_optimizer(trace: Trace) -> Iterator[Finding]:
    training = {p.network for p in trace.parameters if p.updates}
    left_out = [
        p
        for p in trace.parameters
        if p.optimizer is None and p.received >= _LEAST_STEPS and not (p.written or p.updates)
    ]
    if trace.updates < _LEAST_STEPS:
        return
    hidden = {
        "plain-container": "A module does not register what it keeps in a plain list or dict, so parameters() misses "
        "it. Use nn.ModuleList, nn.ModuleDict or nn.ParameterList.",
        "converted": "Converting a Parameter with .to() or .cuda() gives a plain tensor, which the module does not "
        "register, so parameters() misses it. Convert first, and then wrap it in nn.Parameter.",
    }
    gets = "{} gets gradients, but no optimizer holds it"
    for placement, explanation in hidden.items():
        if group := [p for p in left_out if p.placement == placement and p.is_parameter and p.network in training]:
            yield _finding(group, "warning", gets, _made(trace, group), explanation)
            left_out = [p for p in left_out if p not in group]
    # An attack or a style transfer trains the input of a fixed model.
    trains_a_model = any(p.updates and p.is_parameter for p in trace.parameters)
    group = [p for p in left_out if p.is_parameter or (p.placement == "attribute" and not p.differentiated)]
    if group and trains_a_model:
        explanation = (
            "If it is meant to train, make it an nn.Parameter and give it to an optimizer. If it is meant to stay "
            "fixed, requires_grad_(False) says so, and saves the work of computing its gradient."
        )
        yield _finding(group, "question", gets + ". Is it meant to train?", _made(trace, group), explanation)


def _built_anew(trace: Trace) -> Iterator[Finding]:
    used_once: dict[tuple[int | None, tuple[int, ...]], list[Parameter]] = {}
    for p in trace.parameters:
        if p.is_parameter and p.received == 1 and p.optimizer is None and not p.written and p.site is not None:
            used_once.setdefault((p.site, tuple(p.shape)), []).append(p)
    group = max(used_once.values(), key=len, default=[])
    if len(group) > _LEAST_STEPS and trace.updates > _LEAST_STEPS:
        sites = site(trace, "cause", group[0].site, f"made new parameters here {len(group):,} times, each used once")
        message = "a layer is built anew for every step, so it never trains. Is that meant?"
        explanation = "No optimizer holds its parameters. Build it once, in __init__, before the optimizer is built."
        finding = _finding(group, "question", message, sites, explanation)
        finding.tensor = None
        yield finding


def _made(trace: Trace, group: list[Parameter]) -> list[FindingSite]:
    parameter = group[0]
    sites = site(trace, "cause", parameter.site, f"{parameter.name} first appears here")
    for optimizer in [one for one in trace.optimizers if one.steps][:1]:
        sites += site(trace, "failure", optimizer.site, f"{optimizer.name} is built without it")
    return sites


def _finding(
    group: list[Parameter], severity: Severity, message: str, sites: list[FindingSite], explanation: str,
    name: Callable[[Parameter], str] = lambda parameter: parameter.name,
) -> Finding:  # fmt: skip
    names = list(dict.fromkeys(map(name, group)))
    who = names[0] + (f" (and {len(names) - 1} more)" if len(names) > 1 else "")
    will_not_help = (
        "More epochs or a higher learning rate will not help, though the loss may fall as other parts adapt."
    )
    return Finding(
        "never-updated", severity, message.replace("{}", who), group[0].name, tidy(sites), explanation, will_not_help
    )
