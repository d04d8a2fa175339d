"""Stands between the script and the autograd engine, and looks at each graph before and after it runs."""

import math
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.autograd.graph import get_gradient_edge

from ..records import Cut, Job, Scene
from . import private
from .autopsy import Autopsy
from .calls import Calls
from .curves import Curves
from .cuts import Cuts
from .graph import Call, Shadow, leading_to
from .leaks import Leaks
from .ledger import Account, Deposit, Ledger
from .losses import Losses
from .private import GraphNode
from .scenes import Pass, Scenes
from .state import State, StopRun
from .tensors import shares_foreign_memory


@dataclass(slots=True)
class _Walk:
    current: Pass
    needed: dict[Shadow, GraphNode]
    accounts: list[tuple[Account, torch.Tensor]] = field(default_factory=list)
    deposit: Deposit | None = None


class _Nesting(threading.local):
    depth = 0  # A reentrant checkpoint runs a backward pass inside a backward pass.


@dataclass
class Backward:
    job: Job
    state: State
    calls: Calls
    cuts: Cuts
    ledger: Ledger
    leaks: Leaks
    scenes: Scenes
    autopsy: Autopsy
    curves: Curves

    def __post_init__(self) -> None:
        self.leak_scene: Scene | None = None
        self._losses = Losses(self.state)
        self._nesting = _Nesting()
        self.total = 0

    def run(self, engine: Callable[..., Any], outputs: Sequence[Any], *args: Any, **options: Any) -> Any:
        """Takes the place of `engine(outputs, gradients, retain_graph, create_graph, inputs, ...)`."""
        if not self.calls.active or not outputs or len(args) < 4 or private.in_functional_transform():
            return engine(outputs, *args, **options)
        if self.job.oracle:
            args = (args[0], True, *args[2:])
        state, guarded, nesting = self.state, self.calls.guarded, self._nesting
        inputs, accumulates, nested = args[3], options.get("accumulate_grad", False), nesting.depth > 0
        site = state.here(sys._getframe(2))
        self.total += 1
        state.passes_from[site] += not nested
        if accumulates and not self.ledger.optimizers and state.passes_from[site] > (self.job.steps or math.inf):
            raise StopRun
        event = state.log.add(
            "backward", site, self._losses.names.get(site) or guarded(self._losses.name, site, outputs) or "the loss"
        )
        event.retains, event.accumulates = bool(args[1]), accumulates
        current = Pass(event, [])
        walk = guarded(self._before, current, outputs, inputs, accumulates) if state.closely else None
        first = 0 if accumulates else private.next_sequence_number()
        # Torch lifts the mode around a backward call. Put it back for the checkpoints and Functions that run inside.
        watching = state.closely and not private.mode_count()
        if watching:
            private.push_mode(self.calls)
        nesting.depth += 1
        try:
            result = engine(outputs, *args, **options)
        except RuntimeError as error:
            event.failed = True
            walk = walk or guarded(self._walk, current, outputs, inputs)
            guarded(self.autopsy.backward_failed, error, current, list(walk.needed) if walk else [], outputs)
            raise
        finally:
            nesting.depth -= 1
            if watching:
                private.pop_mode()
        if walk:
            guarded(self._after, walk, nested)
        else:
            state.graph.last_unwalked = event.time
        if not accumulates:
            guarded(self._returned, inputs, result, first, site, bool(args[2]))
        elif not nested:
            if self.curves.is_due(event.label):
                guarded(self._plot, event.label, outputs[0])
            if state.closely:
                guarded(self._end_generation)
            state.count_pass()
        return result

    def _walk(self, current: Pass, outputs: Sequence[Any], inputs: Sequence[Any]) -> _Walk:
        graph, event = self.state.graph, current.event
        call = Call(event.time, event.site, event.update)
        nodes = [node for output in outputs if (node := _node(output)) is not None]
        needed = graph.walk(nodes, call)
        current.roots = [graph.shadow(node, call, -1) for node in nodes]
        if inputs:
            targets = {shadow for one in inputs if (shadow := graph.find(_node(one)))}
            kept = leading_to(needed, targets) | {target for target in targets if target.leaf}
            needed = {shadow: node for shadow, node in needed.items() if shadow in kept}
        for shadow, node in needed.items():
            if shadow.single_use:
                graph.examine(shadow, node, event)
            self.leaks.about_to_run(shadow, retains=event.retains)
            shadow.needed_at = event.time
        event.walked = True
        graph.reach.setdefault(event.site, set()).update(shadow.call.site for shadow in needed)
        return _Walk(current, needed)

    def _before(self, current: Pass, outputs: Sequence[Any], inputs: Sequence[Any], accumulates: bool) -> _Walk:
        self.state.line_watch.stop()
        walk = self._walk(current, outputs, inputs)
        for shadow, node in sorted(walk.needed.items(), key=lambda pair: -pair[0].order):
            for slot in shadow.slots:
                if slot.state == "overwritten":
                    foreign = shares_foreign_memory(dict(private.saved_tensors(node))[slot.name])
                    self.autopsy.overwritten(shadow, slot, current, shares_memory=foreign)
            if shadow.leaf and accumulates:
                account = self.ledger.account(node.variable)
                self.ledger.settle(account, node.variable)
                walk.accounts.append((account, node.variable))
        if any(not account.received and not account.tensor.name for account, _ in walk.accounts):
            self.state.census_for_names()
        if accumulates and current.roots:
            event, leaves = current.event, {account.tensor for account, _ in walk.accounts}
            terms = self._losses.terms(event.label, event.site, current.roots, walk.needed, leaves)
            if current.roots[0].leaf or not any(account.is_parameter for account, _ in walk.accounts):
                cuts = [cut for _, leaf in walk.accounts for cut in self.cuts.behind(leaf)]
                terms[0].cuts = tuple(cuts) or (self.cuts.escaped_to(event.site) if current.roots[0].leaf else ())
            if leaf := current.roots[0].leaf:
                self.cuts.edges.add(terms[0].cuts, leaf, event.site)
            walk.deposit = Deposit(event.time, terms)
        return walk

    def _after(self, walk: _Walk, nested: bool) -> None:
        event = walk.current.event
        if not event.retains:
            for shadow in walk.needed:
                if not shadow.leaf:
                    shadow.freed_by = shadow.freed_by or event
        if walk.deposit:
            self.ledger.deposit(walk.deposit, walk.accounts)
        if not nested:
            self.scenes.passes.append(walk.current)
            self.scenes.events.append(event)

    def _returned(
        self, inputs: Sequence[Any], gradients: Sequence[Any], first: int, site: int | None, create_graph: bool
    ) -> None:
        """autograd.grad gave these gradients."""
        given = [gradient for gradient in gradients if gradient is not None]
        if private.next_sequence_number() != first:
            self.calls.built(given, first, site)
        for gradient in given:
            if not gradient.requires_grad:
                self.cuts.mark(gradient, (Cut("constant" if create_graph else "gradient", "grad", site),))
        for leaf, gradient in zip(inputs, gradients, strict=True) if self.state.closely else ():
            if isinstance(leaf, torch.Tensor) and private.view_base(leaf) is None and leaf.is_leaf:
                self.ledger.differentiated(leaf, gradient)

    def _plot(self, name: str, loss: Any) -> None:
        if isinstance(loss, torch.Tensor) and loss.numel() == 1 and loss.is_floating_point():
            self.curves.add(name, loss.item())

    def _end_generation(self) -> None:
        self.cuts.escapes.clear()
        self.leaks.next_generation()
        if self.leaks.focus and self.leak_scene is None:
            self.leak_scene = self.scenes.of_leak(*self.leaks.focus)
        if self.state.passes < 3:
            self.ledger.enrol_unstepped()


def _node(start: Any) -> GraphNode:
    if not isinstance(start, torch.Tensor):
        return start.node  # A GradientEdge.
    if not start.requires_grad:
        return None
    return start.grad_fn or get_gradient_edge(start).node
