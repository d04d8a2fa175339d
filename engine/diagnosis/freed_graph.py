"""A backward pass reached part of a graph that an earlier one had freed."""

from ..records import Failure, Finding, Trace
from .carriers import carrier_site, short_name
from .wording import during, failed_update, raised, site, site_and_caller


def explain(trace: Trace, failure: Failure) -> Finding:
    subject, holder = failure.subject, failure.holders[0] if failure.holders else None
    name = short_name(holder) if holder else subject.name if subject and subject.name else None
    graph = f"the graph behind {name}" if name else f"part of the graph of {failure.loss}"
    sites = site(
        trace, "origin", failure.save.site if failure.save else None, "saved tensors here, for one backward pass"
    )
    if holder:
        sites += carrier_site(trace, holder, f"{name} keeps that graph after its backward pass")
    elif subject:
        sites += site(trace, "origin", subject.site, f"both passes go through {name or 'this result'}")
    earlier = failure.damage[0] if failure.damage else None
    repeated = earlier is not None and earlier.site == failure.site
    if earlier:
        label = (
            "freed here, the first time that this line used it"
            if repeated
            else f"freed here, by the pass for {earlier.label}"
        )
        sites += site_and_caller(trace, "cause", earlier.site, label, failure.site)
    label = f"needed again here{during(failed_update(failure))}"
    sites += site_and_caller(trace, "failure", failure.site, label, earlier.site if earlier else None)
    frees = "A backward pass frees the tensors that its graph saved."
    if holder or repeated:
        source = f"{name} still carries" if name else f"{failure.loss} still uses"
        explanation = (
            f"{frees} {source} a graph that an earlier pass has used, so {failure.loss} leads back into it. "
            "Detach it if it is meant as a constant; compute it afresh each time if its gradient is wanted."
        )
        will_not_help = (
            "retain_graph=True is no cure: every pass would go through the old graph again, "
            "and fail with an in-place error once a step has changed a weight that the graph saved."
        )
    else:
        first = earlier.label if earlier else "an earlier loss"
        explanation = (
            f"{frees} {first} and {failure.loss} share {graph}, and the first pass left nothing for the second. "
            "If only one of them should train that part, detach it in the other. If both should, "
            "add them and call backward once, or keep the graph in the first pass with retain_graph=True."
        )
        will_not_help = (
            "Getting it to run proves nothing: summing, retaining and detaching can give different gradients. "
            "Decide first which loss should reach which parameters."
        )
    message = f"{graph} was freed by an earlier backward pass"
    finding = raised("freed-graph", failure, message, sites, explanation, will_not_help)
    finding.tensor = name
    return finding
