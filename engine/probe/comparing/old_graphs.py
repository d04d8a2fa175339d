"""For a run that follows no operation: whether it could be leaking, so that it has to be traced in full."""

from collections import deque

from ...records import OldGraph, Trace
from .. import torch_private
from ..checks.graph_leaks import LEAST_AGE, LEAST_GRAPHS
from ..observer import Model, Observer, RunningPass

_MOST_NODES = 5_000


class OldGraphs(Observer):
    """Now and then, and at the end, looks in the script's variables for a node as old as a leak's would be."""

    between_samples = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._pass_ends: deque[int] = deque(maxlen=LEAST_GRAPHS)  # As sequence numbers.
        self._passes, self._due, self._found = 0, LEAST_AGE, False

    def after_backward(self, current: RunningPass) -> None:
        self._pass_ends.append(torch_private.next_sequence_number())
        self._passes += 1
        if self._passes == self._due and not self._found:  # A function's variables are gone by the end.
            self._due += self._due // 2
            self._found = self._holds_old_node(None)

    def finish(self, trace: Trace, error: BaseException | None) -> None:
        if self._found or (self._passes >= LEAST_AGE and self._holds_old_node(error)):
            trace.facts.append(OldGraph())

    def _holds_old_node(self, error: BaseException | None) -> bool:
        nodes = [tensor.grad_fn for _, tensor in self.state.search_variables(error).tensors if tensor.grad_fn]
        seen = set(nodes)
        for node in nodes:
            if len(nodes) > _MOST_NODES or torch_private.sequence_number(node) < self._pass_ends[0]:
                return True
            children = {child for child, _ in node.next_functions if child is not None} - seen
            seen |= children
            nodes += children
        return False
