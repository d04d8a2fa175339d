"""backward() was called on more than one number."""

from ..records import Failure, Finding, Trace
from .wording import Advice, raised, site


def explain(trace: Trace, failure: Failure) -> Finding:
    loss, subject = failure.loss or "the loss", failure.subject
    shape = f"has shape {subject.shape}" if subject else "is not a single number"
    sites = site(
        trace, "cause", subject.site if subject else None, f"the result {shape}: it is not reduced to one number"
    )
    sites += site(trace, "failure", failure.site, "backward needs one number to start from")
    advice = Advice(
        f"A gradient says how one number changes with the parameters, and {loss} holds several.",
        "Reduce it with .mean() or .sum(), whichever the loss is meant to be: they differ by a factor of its size.",
        f"Passing {loss} itself as the gradient argument stops the error, but weights each element by its own value.",
    )
    return raised("non-scalar-backward", failure, f"{loss} {shape}, and backward needs one number", sites, advice)
