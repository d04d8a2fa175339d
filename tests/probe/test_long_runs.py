"""A sampled run looks closely only now and then, and must still name the lines of an error that comes late."""

import pytest

from engine.probe import private, state

LOOP = """
    net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    x, kept = torch.ones(3, 2), None
    for step in range(260):
{}
"""


@pytest.fixture(params=["new lines are noticed", "nothing is noticed"])
def late(request, traced, monkeypatch):
    if request.param == "nothing is noticed":
        monkeypatch.setattr(state, "_MOST_NEW_LINE_WINDOWS", 0)
    return lambda body: traced(LOOP.format(body), sampled=True)


def test_a_late_write(late):
    run = late("""
        hidden = net[:2](x)  # saved
        loss = net[2](hidden).sum()
        (hidden if step == 250 else torch.ones(1)).mul_(2)  # changed
        loss.backward()  # needed
        optimizer.step(); optimizer.zero_grad()""")
    assert (run.comments("cause"), run.comments("failure")) == (["changed"], ["needed"])
    assert (run.finding.tensor, run.trace.failure.update) == ("hidden", 250)


def test_a_late_step_too_early(late):
    run = late("""
        losses = [net(x).sum() for _ in range(1 + (step == 250))]  # saved
        for loss in losses:
            loss.backward()
            optimizer.step()  # changed
            optimizer.zero_grad()""")
    assert (run.comments("origin"), run.comments("cause")) == (["saved"], ["changed"])
    assert run.finding.tensor == "net.2.weight"


def test_a_late_carried_graph(late):
    run = late("""
        if step != 250:
            kept = net(x)  # kept
        kept.square().sum().backward()  # freed
        optimizer.step(); optimizer.zero_grad()""")
    assert (run.finding.kind, run.comments("carrier"), run.comments("cause")) == ("freed-graph", ["kept"], ["freed"])


def test_a_late_cut(late):
    run = late("""
        loss = net(x).sum()
        if step == 250:
            loss = loss.detach()  # cut
        (2 * loss).backward()
        optimizer.step(); optimizer.zero_grad()""")
    assert run.comments("cause") == ["cut"]


@pytest.mark.skipif(not private.SHOWS_SAVED, reason="no run is sampled on this torch")
def test_the_report_says_what_was_sampled(traced):
    run = traced(LOOP.format("        net(x).sum().backward(); optimizer.step(); optimizer.zero_grad()"), sampled=True)
    assert run.findings == []
    assert "of 260 backward passes" in run.trace.unchecked[0]
    assert [event.kind for event in run.trace.scene.events][:2] == ["backward", "step"]


def test_a_silent_fault_on_a_line_that_starts_late(traced):
    body = """
        loss = net(x).sum()
        if step > 200:
            net[2].weight.data.mul_(0.9)  # changed
        loss.backward(); optimizer.step(); optimizer.zero_grad()"""
    assert traced(LOOP.format(body), sampled=True).comments("cause") == ["changed"]
