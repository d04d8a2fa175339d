"""Scenes built by hand, for sizes and shapes that would be slow or awkward to get from a script."""

import random

from engine.records import (
    Carrier,
    CutEdge,
    DeadEnd,
    Event,
    Flow,
    Focus,
    Holder,
    LeafGrad,
    Node,
    Numbers,
    Received,
    Saved,
    Scene,
    Sent,
    Site,
    Tensor,
    Term,
    Trace,
    Write,
)


class Builder:
    def __init__(self):
        self.scene, self.sites, self.time = Scene(), {}, 0

    def tick(self, line):
        self.time += 1
        return self.sites.setdefault(line, len(self.sites))

    def parameter(self, name):
        self.scene.tensors.append(Tensor(name, [4, 4], "parameter", 0))
        self.scene.nodes.append(Node("AccumulateGrad", 0, leaf=len(self.scene.tensors) - 1))
        return len(self.scene.nodes) - 1

    def operation(self, line, op, *inputs, **fields):
        site = self.tick(line)
        leaves = [self.scene.nodes[index].leaf for index in inputs]
        saved = [Saved("mat2", leaf, 0, 0) for leaf in leaves if leaf is not None]
        self.scene.nodes.append(Node(f"{op}Backward0", self.time, site, list(inputs), saved, **fields))
        return len(self.scene.nodes) - 1

    def event(self, line, kind, label, **fields):
        site = self.tick(line)
        self.scene.events.append(Event(self.time, kind, site, label, **fields))

    def fail(self, root, victim, label="loss"):
        """Steps the parameter that `victim` saved, then runs backward from `root`."""
        nodes = self.scene.nodes
        saved = nodes[victim].saved[0]
        self.event(9001, "step", label, writes=[Write(saved.tensor, 0, 1)])
        self.event(9002, "backward", label, roots=[root], failed=True)
        came_from = {root: None}
        for index in range(root, -1, -1):
            if index in came_from:
                nodes[index].needed_at = self.time
                came_from.update(dict.fromkeys(nodes[index].inputs, index))
                for other in nodes[index].saved:
                    if other.tensor == saved.tensor:
                        other.now, other.state = 1, "stale"
        path = [victim]
        while came_from.get(path[-1]) is not None:
            path.append(came_from[path[-1]])
        self.scene.focus = Focus(victim, path[::-1], self.time, saved.tensor, self.time - 1)
        return self.trace()

    def trace(self):
        return Trace("raised", sites=[Site("train.py", line, "<module>") for line in self.sites], scene=self.scene)


def recurrent(steps, name="cell"):
    b = Builder()
    weight = b.parameter(f"{name}.weight")
    hidden = first = b.operation(1, "Mm", weight, name=name)
    for _ in range(steps):
        hidden = b.operation(4, "Tanh", b.operation(3, "Addmm", hidden, weight, module=name), name="hidden")
    return b.fail(b.operation(5, "Sum", hidden, name=name), first, label=name)


def deep(layers, lines=1):
    """Nothing repeats: every layer is a module of its own, called from one of `lines` lines."""
    b = Builder()
    made = []
    for layer in range(layers):
        module = f"net.{layer // 10}.{layer % 10}"
        line = 1 + layer * lines // layers
        made.append(b.operation(line, "Addmm", *made[-1:], b.parameter(f"{module}.weight"), module=module))
    return b.fail(b.operation(9000, "Sum", made[-1], name="loss"), made[layers // 2])


def tangle(seed):
    rng = random.Random(seed)
    b = Builder()
    leaves = [b.parameter(f"net{rng.randrange(8)}.{index}.weight") for index in range(rng.randint(1, 30))]
    made = [b.operation(1, "Mm", leaves[0])]
    for _ in range(rng.choice([2, 10, 40, 200])):
        inputs = {rng.choice(made[-rng.choice([1, 3, 50]) :]), rng.choice(leaves + made)}
        module = rng.choice([None, None, "a.b", "a.c", "d"])
        made.append(b.operation(rng.randint(1, 60), rng.choice(["Add", "Mul"]), *inputs, module=module))
        if rng.random() < 0.2:
            b.event(rng.randint(61, 120), "backward", "side_loss", roots=[made[-1]], retains=True)
    return b.fail(b.operation(9000, "Sum", made[0], made[-1], name="loss"), made[0])


def nonsense(seed):
    """Valid references and nothing more: a script can write its own trace."""
    rng = random.Random(seed)
    sites = [Site("train.py", rng.randint(-1, 9), "forward", caller=rng.choice([None, *range(at)])) for at in range(5)]
    count = rng.choice([1, 3, 30, 90])

    def maybe(below):
        return rng.choice([None, rng.randrange(below)])

    def some(below):
        return [rng.randrange(below) for _ in range(rng.randrange(3))]

    def name():
        return rng.choice([None, "", ".", "a", "a.b", "\n\x00", "x" * 500])

    states, kinds = ["intact", "stale", "overwritten", "freed"], ["write", "backward", "step", "zero-grad"]
    tensors = [Tensor(name(), [], rng.choice(["parameter", "activation"]), 0) for _ in range(4)]
    nodes = [
        Node(name() or "", rng.randrange(20), maybe(5), some(count),
             [Saved("", tensor, 0, rng.randrange(2), rng.choice(states)) for tensor in some(4)],
             name(), name(), None, rng.choice([None, maybe(4)]), maybe(20), maybe(20))
        for _ in range(count)
    ]  # fmt: skip
    events = [
        Event(rng.randrange(20), rng.choice(kinds), maybe(5), name() or "", 0,
              [Write(tensor, 0, rng.randrange(2)) for tensor in some(4)], some(count), failed=rng.random() < 0.2)
        for _ in range(rng.choice([0, 2, 70]))
    ]  # fmt: skip
    carriers = [Carrier(node, Holder(name() or "", maybe(5))) for node in some(count)]
    focus = Focus(rng.randrange(count), some(count), rng.randrange(20), maybe(4), maybe(20), carriers)
    cuts = [CutEdge(node, rng.randrange(count), rng.randrange(20), maybe(5), name() or "") for node in some(count)]
    ends = [DeadEnd(node, name(), rng.randrange(20), maybe(5), "detach") for node in some(count)]

    def numbers():
        odd = [0.0, -1.0, 1e-300, 1e300, float("nan"), float("inf")]
        shape, values = rng.choice([[], [2], [-1, 0]]), rng.choices(odd, k=rng.randrange(3))
        return Numbers(shape, rng.choice(odd), values, *rng.choices(odd, k=2), *rng.choices([0, 0, 3], k=3))

    for node in nodes:
        node.value = numbers()
    for event in events[::2]:
        event.flow = Flow(
            [Term(name() or "", node) for node in some(count)],
            [Received(node, numbers()) for node in some(count) + some(count)],
            [Sent(node, rng.randrange(count), numbers()) for node in some(count) + some(count)],
            [LeafGrad(node, numbers(), [name() or ""] * rng.randrange(2)) for node in some(count)],
        )
    scene = Scene(nodes, tensors, events, rng.choice([None, focus, focus]), cuts=cuts, dead_ends=ends)
    return Trace("raised", sites=sites, scene=scene)
