"""Compiled code runs eagerly and is traced like any other, unless the job leaves it compiled."""

import pytest
import torch

from engine import watch

pytestmark = pytest.mark.skipif(not torch._dynamo.is_dynamo_supported(), reason="this Python has no torch.compile")

SCRIPT = """
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = nn.Linear(4, 8), nn.Linear(8, 3)
        def forward(self, x):
            hidden = self.first(x)
            {}  # here
            return self.last(hidden)
    net = Net()
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    model = {}
    for _ in range(10):
        x = torch.randn(16, 4)
        loss = F.cross_entropy(model(x), x[:, :3].argmax(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
"""


@pytest.fixture(autouse=True)
def compiler_as_it_starts():
    validates = torch.distributions.Distribution._validate_args  # torch.compile turns this off for good.
    yield
    torch.compiler.reset()
    torch.distributions.Distribution.set_default_validate_args(validates)


@pytest.mark.parametrize(
    ("fault", "way"),
    [
        ("hidden = torch.where(hidden > 0, hidden.sqrt(), hidden)", 'torch.compile(net, backend="eager")'),
        ("hidden = hidden.round()", 'torch.compile(backend="eager", fullgraph=True)(net.forward)'),
        ("hidden = hidden.detach()", 'net.compile(backend="eager") or net'),
        ("hidden = hidden.sigmoid().mul_(2)", 'nn.Sequential(torch.compile(net, backend="eager"))'),
    ],
)
def test_a_fault_in_compiled_code_gets_its_line(traced, fault, way):
    plain, compiled = (traced(SCRIPT.format(fault, model)) for model in ("net", way))
    assert "here" in compiled.comments("cause")
    assert compiled.finding.public() == plain.finding.public()
    assert ["ran eagerly" in note for note in compiled.trace.unchecked] == [True]
    assert plain.trace.unchecked == []


def test_code_compiled_before_a_watch_is_eager_only_inside_it(capsys):
    graphs = []
    squash = torch.compile(lambda x: x.sigmoid().mul_(2), backend=lambda graph, _: graphs.append(graph) or graph)
    with pytest.raises(RuntimeError, match="inplace"), watch() as report:
        squash(torch.ones(2, requires_grad=True)).sum().backward()
    assert "changed here by mul_" in str(report.findings)
    assert "ran eagerly" in capsys.readouterr().err
    assert graphs == []
    squash(torch.ones(2))
    assert len(graphs) == 1


STEPS = """
    class Own(torch.optim.Optimizer):
        @torch.no_grad()
        def step(self):
            for weight in self.param_groups[0]["params"]:
                weight.add_(weight.grad, alpha=-0.1)
    graphs, net = [], nn.Linear(2, 1)
    def compiled(function, **options):
        return torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph.forward, **options)
    optimizer = {}
    def differentiate():
        optimizer.zero_grad()
        net(torch.ones(2)).square().sum().backward()
    step = {}
    try:
        for _ in range(20):
            step()
    finally:
        print(len(graphs))
"""
SGD = "torch.optim.SGD(net.parameters(), 0.1)"
AFTER = "lambda step=compiled(optimizer.step, fullgraph={}): (differentiate(), step())"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("optimizer", "step"),
    [
        (SGD, AFTER.format(False)),
        (SGD, "compiled(lambda: (differentiate(), optimizer.step()))"),
        ("Own(net.parameters(), {})", AFTER.format(True)),
    ],
)
def test_a_compiled_step_is_counted_and_can_be_stopped(traced, capsys, optimizer, step, compiled):
    run = traced(STEPS.format(optimizer, step), steps=5, sampled=True, compiled=compiled)
    assert (run.trace.ending, run.trace.updates, run.findings) == ("stopped", 5, []), run.trace.traceback
    assert int(capsys.readouterr().out) in ((1, 2) if compiled else (0,))
