"""When something goes wrong, works out which node, which tensor and which earlier event it was about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import torch

from ...records import Damage, Failure, Holder, Overwrite, Save, Scene, Subject
from .. import torch_private
from ..model.cuts import Cuts
from ..model.events import LoggedEvent, RunningModule
from ..model.grad_tracker import GradTracker
from ..model.graph import Call, NodeInfo, Slot, below, path_to
from ..model.state import State
from ..model.tensors import Change, TrackedTensor, base_of, node_of, shape_of
from ..names.holders import held_nodes, holders_on, other_carriers
from ..names.node_names import node_names, output_names, view_name
from ..names.variables import Variables
from ..output.scenes import BackwardPass, FaultNodes, Scenes

_MOST_DAMAGE = 3
_MOST_PATH_SITES = 40
_MOST_OVERWRITES = 5
_MOST_REPEATS = 10  # Some libraries probe by catching errors, at every step.
_MOST_CASES = 100
_runs = count()


@dataclass(slots=True)
class RaisedError:
    failure: Failure
    scene: Scene


class ErrorCause:
    def __init__(self, state: State, cuts: Cuts, grads: GradTracker, scenes: Scenes) -> None:
        self.first_backward_case: RaisedError | None = None
        self.overwrites: dict[object, Overwrite] = {}
        self.overwrite_scene: Scene | None = None
        self._state, self._cuts, self._grads, self._scenes = state, cuts, grads, scenes
        self._cases: list[RaisedError] = []
        self._latest: dict[tuple[int | None, str], int] = {}  # For each site and wording.
        # An error carries the number of its case: it takes no weak reference, and a caught one's id is soon reused.
        self._mark = f"_gradclinic_case_{next(_runs)}"

    def case_of(self, error: BaseException) -> RaisedError | None:
        number = vars(error).get(self._mark)
        return None if number is None else self._cases[number]

    def call_failed(self, error: RuntimeError, tensors: Sequence[torch.Tensor], *, backward: bool) -> None:
        """A torch call raised, or a backward pass refused to start."""
        about_autograd = backward or any(word in str(error) for word in ("grad", "inplace", "in-place"))
        state = self._state
        site = state.sites.here()
        if not tensors or not about_autograd or not self._is_new(error, site, backward=backward):
            return
        failure = self._failure(error, site)
        suspects = [t for t in tensors if t.requires_grad] or tensors
        not_scalar = backward and "scalar outputs" in str(error)
        tensor = next((t for t in suspects if not_scalar and t.numel() != 1), suspects[0])
        if "a view" in str(error).lower():  # Asking for such a view's node would raise again.
            tensor = base_of(tensor)
        node = node_of(tensor)
        roots = [state.graph.info_of(node, Call(state.log.time, site, state.log.updates), -1)] if node else []
        failure.subject = self._subject_at_hand(tensor, roots)
        event = state.log.add("backward" if backward else "write", site, "")
        event.failed = True
        if backward:
            spelled = state.source_names.differentiated(site) if tensor is tensors[0] else None
            failure.loss = event.label = spelled or failure.subject.name or "the loss"
        fault = FaultNodes(roots[0], roots[:1], event.time) if roots and backward else None
        self._keep(error, failure, self._scenes.at_fault(BackwardPass(event, roots), fault), backward=backward)

    def _subject_at_hand(self, tensor: torch.Tensor, roots: list[NodeInfo]) -> Subject:
        state, base = self._state, base_of(tensor)
        if base.requires_grad and base.is_leaf:
            tracked = state.tensors.track_leaf(base, None)
            state.search_variables()
            return self._subject(tracked)
        name = next((reference.name for reference, held in state.search_variables().tensors if held is tensor), None)
        site, maker = (roots[0].call.site, roots[0].op) if roots else (None, None)
        return Subject(name, list(shape_of(tensor)), "activation", site, maker)

    def backward_failed(
        self, error: RuntimeError, current: BackwardPass, needed: Sequence[NodeInfo], outputs: Sequence[object]
    ) -> None:
        if not self._is_new(error, current.event.site, backward=True):
            return
        failure = self._failure(error, current.event.site)
        failure.loss, failure.attempt = current.event.label, self._state.passes_from[current.event.site]
        variables = self._state.search_variables()
        ordered = sorted(needed, key=lambda info: -info.order)
        fault = None
        if versions := torch_private.stale_versions(error):
            fault = self._stale(failure, ordered, versions, current, variables)
        elif torch_private.says_view_changed(error):  # It gives no versions, so any stale slot matches.
            fault = self._stale(failure, ordered, (-1, -1), current, variables)
        elif torch_private.says_freed(error):
            fault = self._freed(failure, ordered, current, variables)
        elif bare := [one for one in outputs if isinstance(one, torch.Tensor) and not one.requires_grad]:
            failure.cuts = list(self._cuts.behind(bare[0]) or self._cuts.escaped_to(failure.site))
            if len(outputs) > 1:
                names = (reference.name for reference, held in variables.tensors if held is bare[0])
                failure.loss = current.event.label = next(names, "one of the losses")
        self._keep(error, failure, self._scenes.at_fault(current, fault, failure.cuts), backward=True)

    def _stale(
        self,
        failure: Failure,
        ordered: list[NodeInfo],
        versions: tuple[int, int],
        current: BackwardPass,
        variables: Variables,
    ) -> FaultNodes | None:
        stale = [(info, slot) for info in ordered for slot in info.slots if slot.state == "stale"]
        matching = [pair for pair in stale if (pair[1].version, pair[1].now) == versions]
        matching += self._hidden_slots(ordered, versions)
        shaped = [pair for pair in matching if _mentions_shape(failure.message, pair[1].tensor)]
        if not (
            candidates := sorted(
                shaped or matching or stale or self._opaque_slots(ordered, versions), key=lambda pair: -pair[0].order
            )
        ):
            return None
        info, slot = candidates[0]
        if slot not in info.slots:
            info.slots.append(slot)
        changes = self._changes(info, slot)
        # A write through `.data` counts on a counter of its own.
        bumps = [change for change in changes if change.after > change.before >= slot.version]
        fault = FaultNodes(info, path_to(info, current.roots), current.event.time, slot.tensor)
        self._name(slot.tensor, bumps, fault.path)
        failure.subject, failure.save = self._subject(slot.tensor), self._save(info, slot)
        failure.damage = self._damage(bumps)
        if bumps:
            fault.cause = bumps[0].event
            failure.holders = self._holders(fault, current, variables)
            failure.other_carriers = list(fault.carriers.values())[1:]
        failure.path = _sites(fault.path)
        return fault

    @staticmethod
    def _hidden_slots(ordered: list[NodeInfo], versions: tuple[int, int]) -> list[tuple[NodeInfo, Slot]]:
        """CopySlices does not show what it saved, but it can only be something that its call touched."""
        return [
            (info, Slot("input", tensor, *versions, state="stale"))
            for info in ordered
            if info.op == "CopySlices"
            for tensor in info.call.touched
            if _changed_as(tensor, info, versions)
        ]

    @staticmethod
    def _opaque_slots(ordered: list[NodeInfo], versions: tuple[int, int]) -> list[tuple[NodeInfo, Slot]]:
        """Nor does a TorchScript graph, which has most likely saved a parameter that it was given."""
        return [
            (info, Slot("input", child.leaf, *versions, state="stale"))
            for info in ordered
            for child in info.inputs
            if child.leaf and len(info.inputs) > 1 and _changed_as(child.leaf, info, versions)
        ]

    def _changes(self, info: NodeInfo, slot: Slot) -> list[Change]:
        """The writes since the save. Steps are not written down per parameter unless we were looking closely."""
        changes = slot.tensor.changes_after(info.call.time)
        history = self._grads.histories.get(slot.tensor)
        if history and slot.now != slot.version and not any(change.before == slot.version for change in changes):
            sites = {record.step_site for record in history.optimizers}
            steps = [e for e in self._state.log.events if e.kind == "step" and e.time > info.call.time]
            if step := next((event for event in steps if event.site in sites), None):
                after = changes[0].before if changes else slot.now
                slot.tensor.changed(step, slot.version, after)
                return [Change(step, slot.version, after), *changes]
        return changes

    def _freed(
        self, failure: Failure, ordered: list[NodeInfo], current: BackwardPass, variables: Variables
    ) -> FaultNodes | None:
        info = next((info for info in ordered if info.freed_by and info.single_use), None)
        if info is None or (cause := info.freed_by) is None:
            return None
        fault = FaultNodes(info, path_to(info, current.roots), current.event.time, cause=cause)
        failure.by_grad = not (cause.accumulates and current.event.accumulates)
        steps = (event for event in self._state.log.events if event.kind == "step" and event.time > cause.time)
        failure.stepped = failure.update != cause.update or any(steps)
        failure.damage = [Damage("backward", cause.site, cause.label, cause.update)]
        failure.path = _sites(fault.path)
        # The user knows the tensor through which both passes came, not what some node under it saved.
        shared = fault.path[next(i for i, step in enumerate(fault.path) if step.freed_by) :]
        saves = ((step, slot) for step in below(shared[:1], 5_000) for slot in step.slots)
        failure.spoiled = any(
            c.after > c.before for step, slot in saves for c in slot.tensor.changes_after(step.call.time)
        )
        failure.holders = self._holders(fault, current, variables)
        if not failure.spoiled and self._is_one_round(info, cause, current.event, failure.holders):
            failure.holders, fault.carriers = [], {}
        failure.other_carriers = list(fault.carriers.values())[1:]
        names = {held: reference.name for reference, held in reversed(list(held_nodes(self._state, variables)))}
        top = next((step for step in shared if step in names), shared[0])
        name = names.get(top) or self._state.source_names.assigned_name(top.call.site)
        failure.subject = Subject(name, list(top.shape or ()), "activation", top.call.site, top.op)
        if not failure.holders:
            fault.names = {top: name} if name else {}
            first = next((earlier.roots for earlier in self._scenes.passes if earlier.event is cause), [])
            failure.uses = [_user_of(top, first), _user_of(top, current.roots)]
        # A write into a buffer saves nothing itself: the value that it stored did.
        stored = below(info.inputs[-1:], 200) if info.op == "CopySlices" else ()
        if saver := next((step for step in stored if step.slots and step.freed_by is cause), None):
            fault.node, fault.path = saver, fault.path + path_to(saver, info.inputs[-1:])
        fault.tensor = fault.node.slots[0].tensor if fault.node.slots else None
        failure.save = self._save(fault.node, None)
        return fault

    def _is_one_round(self, freed: NodeInfo, first: LoggedEvent, second: LoggedEvent, holders: list[Holder]) -> bool:
        """Two losses share a plain variable, as in a GAN. Another network's step between them does not make it old."""
        since = (event for event in self._state.log.events if freed.call.time < event.time < second.time)
        stored = any(holder.written or holder.collection for holder in holders)
        again = any(event.site in (first.site, second.site) and event is not first for event in since)
        return first.site != second.site and not stored and not again

    def _holders(self, fault: FaultNodes, current: BackwardPass, variables: Variables) -> list[Holder]:
        """A graph has been carried if a later round used it: after a step, or when the same line ran again."""
        made, root = fault.node.call.time, fault.path[0]
        since = [e for e in self._state.log.events if made < e.time < current.event.time and e.kind != "zero-grad"]
        between = [event for event in since if event.time < root.call.time]
        stepped = root.call.update > fault.node.call.update or any(event.kind == "step" for event in between)
        if root.freed_by and root.freed_by.site == current.event.site:
            between = [root.freed_by]  # The loss itself was computed only once.
        elif not between or not (stepped or any(event.site == current.event.site for event in between)):
            return []
        holders = holders_on(fault.path, between[0].time, self._state, variables)
        old = [info for info in fault.path if info.call.time < between[0].time]
        if holders:
            carrier = next(info for info in reversed(old) if info.call.site == holders[0].site)
            fault.carriers = {carrier: holders[0]}
            fault.carriers |= other_carriers(
                current.roots, fault.path, holders, between[0].time, self._state, variables
            )
        return holders

    def overwritten(self, info: NodeInfo, slot: Slot, current: BackwardPass, *, shares_memory: bool) -> None:
        changes = slot.tensor.changes_after(info.call.time)
        key = (changes[0].event.site, True) if changes else (info.call.site, False)
        if key in self.overwrites or len(self.overwrites) >= _MOST_OVERWRITES:
            return
        variables = self._state.search_variables()
        fault = FaultNodes(info, path_to(info, current.roots), current.event.time, slot.tensor)
        holders = []
        self._name(slot.tensor, changes, fault.path)
        if changes:
            self.overwrites.pop((info.call.site, False), None)
            fault.cause = changes[0].event
            holders = self._holders(fault, current, variables)
        elif any(known.save.site == info.call.site for known in self.overwrites.values()):
            return
        else:
            self._state.line_watch.suspect(info.call.site)
        self.overwrites[key] = Overwrite(
            self._subject(slot.tensor), self._save(info, slot), next(iter(self._damage(changes)), None),
            current.event.label, current.event.site, holders, _sites(fault.path), shares_memory,
        )  # fmt: skip
        if len(self.overwrites) == 1:
            self.overwrite_scene = self._scenes.at_fault(current, fault)

    def _name(self, tensor: TrackedTensor, changes: list[Change], path: list[NodeInfo]) -> None:
        """By now the function that had a variable for it has often returned."""
        if tensor.name is None and changes and changes[0].event.kind == "write" and not changes[0].event.module:
            tensor.name = self._state.source_names.written(changes[0].event.site)
        if tensor.name is None and tensor.maker is not None:
            names = node_names([*path, *below(path[-1:], 20)], self._state.source_names)
            tensor.name = output_names(names).get((tensor.maker, tensor.shape))

    def _is_new(self, error: BaseException, site: int | None, *, backward: bool) -> bool:
        """Past the budget, an error that repeats an earlier one is given that one's case."""
        if self.case_of(error):  # A checkpoint's inner pass was first.
            return False
        earlier = self._latest.get(_sameness(str(error), site))
        if earlier is not None and len(self._cases) >= _MOST_REPEATS:
            vars(error)[self._mark] = earlier
            return False
        return len(self._cases) < _MOST_CASES or (backward and self.first_backward_case is None)

    def _failure(self, error: BaseException, site: int | None) -> Failure:
        return Failure(type(error).__name__, str(error), site, self._state.log.updates)

    def _keep(self, error: BaseException, failure: Failure, scene: Scene, *, backward: bool) -> None:
        vars(error)[self._mark] = self._latest[_sameness(failure.message, failure.site)] = len(self._cases)
        self._cases.append(RaisedError(failure, scene))
        if backward and self.first_backward_case is None:
            self.first_backward_case = self._cases[-1]

    def _module(self, running: RunningModule | None) -> str | None:
        return self._state.names.get(running.id) if running else None

    def _subject(self, tensor: TrackedTensor) -> Subject:
        return Subject(tensor.name, list(tensor.shape), tensor.kind, tensor.site, tensor.maker_op)

    def _save(self, info: NodeInfo, slot: Slot | None) -> Save:
        save = Save(info.op, info.call.site, info.call.update, self._module(info.call.module))
        if slot:
            save.slot, save.version, save.now, save.part = slot.name, slot.version, slot.now, slot.part
            save.view = view_name(info, slot, self._state.source_names)
        return save

    def _damage(self, changes: list[Change]) -> list[Damage]:
        firsts: dict[int | None, Change] = {}
        for change in changes:
            firsts.setdefault(change.event.site, change)
        return [self._one_damage(*change) for change in list(firsts.values())[:_MOST_DAMAGE]]

    def _one_damage(self, event: LoggedEvent, before: int, after: int) -> Damage:
        damage = Damage(
            "step" if event.kind == "step" else "write", event.site, event.label, event.update, before, after
        )
        if event.module:
            damage.module, damage.module_class = self._module(event.module), event.module.class_name
        return damage


def _user_of(shared: NodeInfo, roots: list[NodeInfo]) -> int | None:
    """The site at which the graph under `roots` takes in `shared`."""
    user = below(roots, 20_000).get(shared)
    return user.call.site if user else None


def _sameness(message: str, site: int | None) -> tuple[int | None, str]:
    return site, re.sub(r"\d+", "", message)


def _changed_as(tensor: TrackedTensor, since: NodeInfo, versions: tuple[int, int]) -> bool:
    later = tensor.changes_after(since.call.time)
    return bool(later) and (later[0].before, later[-1].after) == versions


def _mentions_shape(message: str, tensor: TrackedTensor) -> bool:
    return any(f" {list(shape)}]" in message for shape in (tensor.shape, tensor.shape[::-1]))


def _sites(path: list[NodeInfo]) -> list[int]:
    sites = list(dict.fromkeys(info.call.site for info in path if info.call.site is not None))
    return sites[:_MOST_PATH_SITES]
