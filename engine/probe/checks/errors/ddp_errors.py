"""Turns the parameter indices in DistributedDataParallel's errors into names, and finds how each was used."""

import re

from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from ....records import ReadyTwice, Scene, Trace, UnreducedParameters
from ... import torch_private
from ...model.graph import Call, NodeInfo, below
from ...names.origins import name_of
from ...observer import RunningPass
from ._base import ErrorObserver, saying, unwound

_WITHOUT_GRADIENT = re.compile(r"indices which did not receive grad for rank \d+:([\d ]+)")
_TWICE = re.compile(r"Parameter at index (\d+)")
_MOST_NAMES = 20
_MOST_SITES = 3


class DdpErrors(ErrorObserver):
    """Explains "Expected to have finished reduction" and "marked as ready twice"."""

    def backward_failed(self, current: RunningPass, error: RuntimeError) -> None:
        if current.nested or not (self._is_new(error, "ready only once") and (index := _TWICE.search(str(error)))):
            return
        variables = self.state.search_variables()
        wrappers = [one for one in variables.modules if isinstance(one, DistributedDataParallel)]
        reached = {info.leaf for info in current.nodes}
        wrappers.sort(key=lambda one: not any(self.state.tensors.find(p) in reached for p in _reduced(one)))
        if not wrappers or not (parameters := _reduced(wrappers[0])[int(index[1]) :]):
            return
        tracked = self.state.tensors.find(parameters[0])
        ordered = sorted(current.nodes, key=lambda info: info.order)
        checkpoints = [info for info in ordered if info.op == "CheckpointFunctionBackward"]
        users = [info for info in ordered if tracked and any(child.leaf is tracked for child in info.inputs)]
        fact = ReadyTwice(name_of(parameters[0], variables), _sites(checkpoints), _sites(users))
        fact.finds_unused = wrappers[0].find_unused_parameters
        passes = [event for event in self.state.log.events if event.kind == "backward" and event.retains]
        if passes and passes[-1] is not current.event and passes[-1].update == current.event.update:
            fact.earlier_pass = passes[-1].site
        scene = None
        if guilty := next(iter(checkpoints or users), None):
            caption = f"DistributedDataParallel counts a gradient for {fact.name or 'a parameter'} a second time"
            scene = self.scenes.at_node(current.record(), guilty, "ready twice", caption)
        self._keep(error, fact, scene)

    def finish(self, trace: Trace, error: BaseException | None) -> None:
        if trace.failure and "ready only once" in trace.failure.message:
            # The trace has the error of a checkpoint's inner pass, and the fact is from the pass around it.
            for fact, scene in list(self._found.values())[-1:]:
                trace.facts.append(fact)
                trace.scene = scene or trace.scene
        elif (error := saying(error, "finished reduction")) and (indices := _WITHOUT_GRADIENT.search(str(error))):
            running = (frame.f_locals.get("self") for frame in unwound(error))
            if wrapper := next((one for one in running if isinstance(one, DistributedDataParallel)), None):
                parameters = _reduced(wrapper)
                unused = [parameters[int(index)] for index in indices[1].split()]
                trace.facts.append(self._unreduced(wrapper, unused, len(parameters), error))
                trace.scene = self._beside_the_graph(unused[0], self.state.sites.of_error(error))

    def _beside_the_graph(self, parameter: Tensor, site: int | None) -> Scene:
        """The last pass's graph, and the parameter that it left out."""
        log, leaf = self.state.log, self.state.tensors.track_leaf(parameter, None)
        node = NodeInfo("AccumulateGrad", Call(log.time, site, log.updates), -1, 0, leaf=leaf, shape=leaf.shape)
        roots = [root for last in list(self.scenes.passes)[-1:] for root in last.roots]
        node.call.time = min((info.call.time for info in below(roots)), default=log.time)
        return self._scene_of(site, roots, node, "no gradient")

    def _unreduced(
        self, wrapper: DistributedDataParallel, unused: list[Tensor], total: int, error: BaseException
    ) -> UnreducedParameters:
        variables = self.state.search_variables(error)
        inner = {id(parameter): name for name, parameter in wrapper.module.named_parameters()}
        names = [name_of(one, variables) or inner[id(one)] for one in unused[:_MOST_NAMES]]
        fact = UnreducedParameters(names, len(unused), total, wrapper.find_unused_parameters)
        tracked = [self.state.tensors.track_leaf(one, None) for one in unused]
        first, history = tracked[0], self.grads.histories.get(tracked[0])
        fact.built = list(dict.fromkeys(one.site for one in tracked if one.site is not None))[:_MOST_SITES]
        fact.use_site, fact.received = first.first_use, history.received if history else 0
        if not unused[0].requires_grad:
            fact.cuts = list(self.cuts.behind(unused[0]))[:1]
        elif not fact.received:
            fact.cuts = [
                cut
                for cut, _, graph, leaf_id in self.cuts.latest.values()
                if (any(one.leaf is first for one in below([graph], 5_000)) if graph else leaf_id == id(unused[0]))
                and (cut.op in ("detach", "data") if graph else cut.how == "no-grad" and not cut.op.endswith("_"))
            ][-1:]
        return fact


def _reduced(wrapper: DistributedDataParallel) -> list[Tensor]:
    """In the order that its errors count them. One that was frozen after wrapping still counts."""
    ids = {id(parameter) for parameter in torch_private.reduced_parameters(wrapper)}
    return [parameter for parameter in wrapper.module.parameters() if id(parameter) in ids]


def _sites(infos: list[NodeInfo]) -> list[int]:
    return list(dict.fromkeys(info.call.site for info in infos if info.call.site is not None))[:_MOST_SITES]
