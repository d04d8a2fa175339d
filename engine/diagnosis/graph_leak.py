"""The graphs of old steps pile up in something that the script keeps."""

from collections.abc import Iterator

from ..records import Finding, Leak, Trace
from .carriers import carrier_line, carrier_site, short_name
from .wording import Advice, found, site


def find(trace: Trace) -> Iterator[Finding]:
    leaks = [leak for leak in trace.leaks if not leak.needed_later]
    # Had the run gone on, a backward pass might yet have used a pile.
    if trace.failure or not trace.backward_passes or any(not leak.between_passes for leak in leaks):
        leaks = [leak for leak in leaks if not leak.between_passes]
    by_line = {carrier_line(trace, leak.holder): leak for leak in reversed(leaks)}
    for leak in reversed(by_line.values()):
        yield _finding(trace, leak)


def _finding(trace: Trace, leak: Leak) -> Finding:
    name = short_name(leak.holder)
    stored = carrier_site(trace, leak.holder, f"stored in {name} with its graph attached")
    built = site(trace, "origin", leak.holder.site, "computed here, with a graph")
    sites = [one for one in built if all((one.file, one.line) != (other.file, other.line) for other in stored)] + stored
    passes = "forward passes that no backward pass used" if leak.between_passes else "backward passes"
    advice = Advice(
        "A tensor that requires a gradient holds its whole graph, with all that has not been freed. "
        f"By update {leak.update:,}, {name} held graphs from at least {leak.graphs} {passes}.",
        "Store .detach() or .item(), or compute the value under torch.no_grad().",
        "gc.collect() and torch.cuda.empty_cache() will not help: the graphs are still referenced.",
    )
    if leak.between_passes:
        message = f"{name} piles up graphs that no backward pass uses. Are they needed?"
        return found("graph-leak", "question", message, name, sites, advice)
    return found("graph-leak", "warning", f"{name} keeps the graphs of old steps alive", name, sites, advice)
