"""Stands between the script and the autograd engine, and looks at each graph before and after it runs."""

import math
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.autograd.graph import get_gradient_edge

from ...records import Cut, Job, Scene
from .. import torch_private
from ..checks.error_cause import ErrorCause
from ..checks.graph_leaks import GraphLeaks
from ..model.cuts import Cuts
from ..model.grad_tracker import Accumulation, GradTracker, LeafHistory
from ..model.graph import Call, NodeInfo, leading_to
from ..model.loss_terms import LossTerms
from ..model.state import State, StopRun
from ..model.tensors import shares_foreign_memory
from ..output.curves import Curves
from ..output.scenes import BackwardPass, Scenes
from ..torch_private import GraphNode
from .function_mode import FunctionMode


@dataclass(slots=True)
class _Walk:
    current: BackwardPass
    needed: dict[NodeInfo, GraphNode]
    histories: list[tuple[LeafHistory, torch.Tensor]] = field(default_factory=list)
    accumulation: Accumulation | None = None


class _Nesting(threading.local):
    depth = 0  # A reentrant checkpoint runs a backward pass inside a backward pass.


@dataclass
class BackwardHook:
    job: Job
    state: State
    mode: FunctionMode
    cuts: Cuts
    grads: GradTracker
    leaks: GraphLeaks
    scenes: Scenes
    errors: ErrorCause
    curves: Curves

    def __post_init__(self) -> None:
        self.leak_scene: Scene | None = None
        self._losses = LossTerms(self.state)
        self._nesting = _Nesting()
        self.total = 0

    def run(self, engine: Callable[..., Any], outputs: Sequence[Any], *args: Any, **options: Any) -> Any:
        """Takes the place of `engine(outputs, gradients, retain_graph, create_graph, inputs, ...)`."""
        if not self.mode.active or not outputs or len(args) < 4 or torch_private.in_functional_transform():
            return engine(outputs, *args, **options)
        if self.job.oracle:
            args = (args[0], True, *args[2:])
        state, guarded, nesting = self.state, self.mode.guarded, self._nesting
        inputs, accumulates, nested = args[3], options.get("accumulate_grad", False), nesting.depth > 0
        site = state.here(sys._getframe(2))
        self.total += 1
        state.passes_from[site] += not nested
        if accumulates and not self.grads.optimizers and state.passes_from[site] > (self.job.steps or math.inf):
            raise StopRun
        event = state.log.add(
            "backward", site, self._losses.names.get(site) or guarded(self._losses.name, site, outputs) or "the loss"
        )
        event.retains, event.accumulates = bool(args[1]), accumulates
        current = BackwardPass(event, [])
        walk = guarded(self._before, current, outputs, inputs, accumulates) if state.full_tracing else None
        first = 0 if accumulates else torch_private.next_sequence_number()
        # Torch lifts the mode around a backward call. Put it back for the checkpoints and Functions that run inside.
        watching = state.full_tracing and not torch_private.mode_count()
        if watching:
            torch_private.push_mode(self.mode)
        nesting.depth += 1
        try:
            result = engine(outputs, *args, **options)
        except RuntimeError as error:
            event.failed = True
            walk = walk or guarded(self._walk, current, outputs, inputs)
            guarded(self.errors.backward_failed, error, current, list(walk.needed) if walk else [], outputs)
            raise
        finally:
            nesting.depth -= 1
            if watching:
                torch_private.pop_mode()
        if walk:
            guarded(self._after, walk, nested)
        else:
            state.graph.last_unwalked = event.time
        if not accumulates:
            guarded(self._returned, inputs, result, first, site, bool(args[2]))
        elif not nested:
            if self.curves.is_due(event.label):
                guarded(self._plot, event.label, outputs[0])
            if state.full_tracing:
                guarded(self._end_generation)
            state.count_pass()
        return result

    def _walk(self, current: BackwardPass, outputs: Sequence[Any], inputs: Sequence[Any]) -> _Walk:
        graph, event = self.state.graph, current.event
        call = Call(event.time, event.site, event.update)
        nodes = [node for output in outputs if (node := _node(output)) is not None]
        needed = graph.walk(nodes, call)
        current.roots = [graph.info_of(node, call, -1) for node in nodes]
        if inputs:
            targets = {info for one in inputs if (info := graph.find(_node(one)))}
            kept = leading_to(needed, targets) | {target for target in targets if target.leaf}
            needed = {info: node for info, node in needed.items() if info in kept}
        for info, node in needed.items():
            if info.single_use:
                graph.examine(info, node, event)
            self.leaks.about_to_run(info, retains=event.retains)
            info.needed_at = event.time
        event.walked = True
        graph.reach.setdefault(event.site, set()).update(info.call.site for info in needed)
        return _Walk(current, needed)

    def _before(self, current: BackwardPass, outputs: Sequence[Any], inputs: Sequence[Any], accumulates: bool) -> _Walk:
        self.state.line_watch.stop()
        walk = self._walk(current, outputs, inputs)
        for info, node in sorted(walk.needed.items(), key=lambda pair: -pair[0].order):
            for slot in info.slots:
                if slot.state == "overwritten":
                    foreign = shares_foreign_memory(dict(torch_private.saved_tensors(node))[slot.name])
                    self.errors.overwritten(info, slot, current, shares_memory=foreign)
            if info.leaf and accumulates:
                history = self.grads.history(node.variable)
                self.grads.forget_cleared(history, node.variable)
                walk.histories.append((history, node.variable))
        if any(not history.received and not history.tensor.name for history, _ in walk.histories):
            self.state.search_for_names()
        if accumulates and current.roots:
            event, leaves = current.event, {history.tensor for history, _ in walk.histories}
            terms = self._losses.terms(event.label, event.site, current.roots, walk.needed, leaves)
            if current.roots[0].leaf or not any(history.is_parameter for history, _ in walk.histories):
                cuts = [cut for _, leaf in walk.histories for cut in self.cuts.behind(leaf)]
                terms[0].cuts = tuple(cuts) or (self.cuts.escaped_to(event.site) if current.roots[0].leaf else ())
            if leaf := current.roots[0].leaf:
                self.cuts.edges.add(terms[0].cuts, leaf, event.site)
            walk.accumulation = Accumulation(event.time, terms)
        return walk

    def _after(self, walk: _Walk, nested: bool) -> None:
        event = walk.current.event
        if not event.retains:
            for info in walk.needed:
                if not info.leaf:
                    info.freed_by = info.freed_by or event
        if walk.accumulation:
            self.grads.accumulated(walk.accumulation, walk.histories)
        if not nested:
            self.scenes.passes.append(walk.current)
            self.scenes.events.append(event)

    def _returned(
        self, inputs: Sequence[Any], gradients: Sequence[Any], first: int, site: int | None, create_graph: bool
    ) -> None:
        """autograd.grad gave these gradients."""
        given = [gradient for gradient in gradients if gradient is not None]
        if torch_private.next_sequence_number() != first:
            self.mode.built(given, first, site)
        for gradient in given:
            if not gradient.requires_grad:
                self.cuts.mark(gradient, (Cut("constant" if create_graph else "gradient", "grad", site),))
        for leaf, gradient in zip(inputs, gradients, strict=True) if self.state.full_tracing else ():
            if isinstance(leaf, torch.Tensor) and torch_private.view_base(leaf) is None and leaf.is_leaf:
                self.grads.differentiated(leaf, gradient)

    def _plot(self, name: str, loss: Any) -> None:
        if isinstance(loss, torch.Tensor) and loss.numel() == 1 and loss.is_floating_point():
            self.curves.add(name, loss.item())

    def _end_generation(self) -> None:
        self.cuts.escapes.clear()
        self.leaks.next_generation()
        if self.leaks.focus and self.leak_scene is None:
            self.leak_scene = self.scenes.of_leak(*self.leaks.focus)
        if self.state.passes < 3:
            self.grads.track_unstepped()


def _node(start: Any) -> GraphNode:
    if not isinstance(start, torch.Tensor):
        return start.node  # A GradientEdge.
    if not start.requires_grad:
        return None
    return start.grad_fn or get_gradient_edge(start).node
