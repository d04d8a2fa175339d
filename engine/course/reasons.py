"""The sentences that go with a verdict. Each states only what was measured."""

import math

from ..records import Finding, RouteCheck, Trace
from ..words import counted, listed
from .gradients import NEGLIGIBLE, Match, Network


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number} times")


def raised(trace: Trace, finding: Finding | None) -> str:
    failure = trace.failure
    assert failure
    line = f" on line {trace.sites[failure.site].line}" if failure.site is not None else ""
    what = finding.message if finding else failure.message.partition("\n")[0]
    sentence = f"PyTorch raises an error{line}: {what.rstrip('.')}."
    return sentence + (" The script catches the error, which does not cure it." if failure.caught else "")


def right(match: Match) -> str:
    names = [network.name for network in match.networks]
    updates = max(len(network.size) for network in match.networks)
    return f"The gradients of {listed(names, most=4)} match the reference in all {counted(updates, 'update')} compared."


def leaking(finding: Finding) -> str:
    return f"The gradients are right, but memory grows with every step: {finding.message.rstrip('.')}."


def wrong(trace: Trace, match: Match, routes: list[RouteCheck]) -> str:
    expected = [network for network in match.networks if network.expected]
    if not trace.backward_passes and not any(parameter.updates for parameter in trace.parameters):
        return "The script never runs a backward pass, so nothing is trained."
    if not any(parameter.gradients for parameter in trace.parameters):
        return "The script computes gradients, but never updates a parameter with them."
    if all(network.unknown for network in expected):
        return (
            f"The script trains no parameter that starts with the values of the lesson's "
            f"{listed([network.name for network in expected])}, so its gradients cannot match. "
            "Keep the seed, the sizes and the order in which things are created."
        )
    index = match.first_difference
    if index is None:
        if trace.ending == "stopped":
            return f"The gradients match, but the script goes on past the lesson's {counted(trace.updates, 'update')}."
        return f"The gradients match, but the script ends after {counted(trace.updates, 'update')}, which is too early."

    first = [network for network in match.networks if network.first_difference == index]
    first.sort(key=lambda network: _error(network, index), reverse=True)
    sentences = [_fault(first[0], index)]
    if others := [network.name for network in first[1:] if network.first_wrong == index]:
        sentences.append(f"the gradient of {listed(others)} is wrong there too.")
    sentences += [_miscount(n) for n in match.networks if not n.count_ok and n.updates and n.expected][:1]
    faulty = {network.name for network in first if network.fed}
    sentences += [_misroute(r) for r in routes if r.in_run != r.in_reference and r.network in faulty][:1]
    lead, *rest = dict.fromkeys(sentences)
    return " ".join([f"It runs, but {lead}", *map(_opening, rest)])


def _error(network: Network, index: int) -> float:
    error = network.at(index).relative_error
    return math.inf if error is None else error


def _opening(sentence: str) -> str:
    """Capitalise our own words. Every sentence here starts with one, never with a name from the script."""
    return sentence[0].upper() + sentence[1:]


def _fault(network: Network, index: int) -> str:
    name = network.name
    if not network.expected:
        return f"the script updates {name}, which the reference does not."
    if not network.updates:
        return f"nothing ever updates {name}."
    if network.idle and network.size.any():
        return f"the updates leave out {listed(network.idle)}."
    if network.surplus:
        return f"the script also updates {listed(network.surplus)}, which the reference does not."
    if network.first_wrong is None:
        return _miscount(network)
    at, comparison = f"at update {index + 1}", network.at(index)
    if not network.size.any():
        if network.fed:
            return f"the gradient of {name} is zero at every update."
        return f"no update finds a gradient in {name}."
    if comparison.remark == "not finite":
        return f"{at} the gradient of {name} is infinite or NaN."
    if not network.size[index]:
        return f"{at} the gradient of {name} is zero or missing."
    if comparison.remark == NEGLIGIBLE:
        return f"{at} the gradient of {name} is {NEGLIGIBLE}."
    if comparison.cosine is None or comparison.relative_error is None:
        return f"{at} a gradient reaches {name}, where the reference has none."
    ratio = network.size[index] / network.right_size[index]
    if comparison.cosine > 1 - 1e-8 and abs(ratio - 1) > 0.01:
        return f"{at} the gradient of {name} has the right direction and {ratio:.3g} times the right size."
    cosine = f"{comparison.cosine:.3f}" if comparison.cosine < 0.9995 else "above 0.999"
    return f"{at} the gradient of {name} is wrong (cosine {cosine}, relative error {comparison.relative_error:.2g})."


def _miscount(network: Network) -> str:
    return f"the script updates {network.name} {_times(network.updates)}, and the reference {_times(network.expected)}."


def _misroute(route: RouteCheck) -> str:
    if route.in_run:
        return f"the gradient of {route.loss} reaches the update of {route.network}; in the reference it does not."
    return f"the gradient of {route.loss} never reaches the update of {route.network}; in the reference it does."
