"""What a trace holds, besides the faults that tests/corpus covers."""

import numpy as np
import pytest
import torch

TWO_NETWORKS = """
    actor, critic = nn.Linear(2, 1), nn.Linear(2, 1)
    actor_opt, critic_opt = torch.optim.SGD(actor.parameters(), 0.1), torch.optim.SGD(critic.parameters(), 0.1)
    for episode in range(9):
        x = torch.randn(4, 2)
        advantage = 1 - critic(x)
        actor_loss, critic_loss = (actor(x) * advantage).mean(), advantage.square().mean()
        actor_opt.zero_grad(); critic_opt.zero_grad()
        (actor_loss + 0.5 * critic_loss).backward()
        actor_opt.step(); critic_opt.step()
        print(f"episode {episode}  return {episode * 2.5}")
"""


def test_each_term_of_a_sum_is_followed_to_its_optimizers(traced):
    run = traced(TWO_NETWORKS)
    routes = {(route.loss, route.optimizer) for route in run.trace.routes}
    assert routes == {("actor_loss", "actor_opt"), ("actor_loss", "critic_opt"), ("critic_loss", "critic_opt")}
    assert run.finding.message.startswith("critic_opt also steps on actor_loss")


def test_steps_stop_the_run_after_a_whole_round(traced):
    trace = traced(TWO_NETWORKS, steps=3).trace
    assert (trace.ending, [optimizer.steps for optimizer in trace.optimizers]) == ("stopped", [3, 3])
    assert [event.kind for event in trace.scene.events] == ["zero-grad", "zero-grad", "backward", "step", "step"]
    assert trace.curves["return"] == [(1, 0.0), (2, 2.5), (3, 5.0)]


@pytest.mark.parametrize("update", ["w.data -= w.grad", "w.data = w.data - w.grad", "w.detach().sub_(w.grad)"])
def test_hand_written_updates_are_recorded_with_their_gradients(traced, update):
    run = traced(
        f"""
        w = torch.tensor([3.0], requires_grad=True)
        for _ in range(5):
            (w * w / 4).sum().backward()
            {update}
            w.grad.data.zero_()""",
        gradients=True,
        steps=2,
    )
    assert [np.frombuffer(g, np.float32).tolist() for g in run.trace.parameters[0].gradients] == [[1.5], [0.75]]
    assert run.findings == []


def test_the_oracle_gives_the_gradient_that_the_forward_pass_meant(traced):
    body = """
        w = nn.Parameter(torch.tensor([3.0]))
        x = torch.tensor([2.0])
        loss = (w * x).sum()
        x.mul_(10)
        loss.backward(); loss.backward()
        torch.optim.SGD([w]).step()"""
    gradients = traced(body, oracle=True, gradients=True).trace.parameters[0].gradients
    assert np.frombuffer(gradients[0], np.float32).tolist() == [4.0]


def test_a_write_through_data_is_drawn_without_a_bump(traced):
    scene = traced("""
        net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
        loss = net(torch.ones(1, 2)).sum()
        net[1].weight.data.mul_(2)
        loss.backward()""").trace.scene
    assert [(write.before, write.after) for event in scene.events for write in event.writes] == [(1, 1)]


def test_a_write_that_is_undone_or_misses_the_saved_part_is_no_fault(traced):
    run = traced("""
        w, table = nn.Parameter(torch.ones(2)), torch.ones(2, 2)
        loss = (w * w * table[0]).sum()
        backup = w.data.clone(); w.data.add_(1); w.data.copy_(backup)
        table.data[1] = 7
        loss.backward()""")
    assert run.findings == []


def test_one_write_by_numpy_is_traced_to_its_line(traced):
    run = traced("""
        frame = np.ones(3, dtype=np.float32)
        loss = nn.Linear(3, 1)(torch.from_numpy(frame)).sum()  # saved
        total = frame.sum()
        frame[0] = 5  # changed
        total += 1
        loss.backward()""")
    assert (run.comments("origin"), run.comments("cause")) == (["saved"], ["changed"])


def test_a_swallowed_error_is_still_reported(traced):
    run = traced("""
        loss = nn.Parameter(torch.ones(2)).exp().sum()
        for _ in range(30):
            try:
                loss.backward()
            except RuntimeError:
                pass""")
    assert run.trace.failure.caught
    assert "caught this error" in run.finding.explanation


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("wrap", "note"),
    [("torch.jit.script(net)", "TorchScript"), ('torch.compile(net, backend="aot_eager")', "Compiled")],
)
def test_code_out_of_sight_runs_and_is_named(traced, capsys, wrap, note):
    if "jit" in wrap and not hasattr(torch.jit, "script"):
        pytest.skip("this torch has no TorchScript")
    body = """
        net = nn.Sequential(nn.Linear(2, 4), nn.Tanh(), nn.Linear(4, 1))
        optimizer = torch.optim.Adam(net.parameters())
        fast = {}
        for _ in range(4):
            first, second = fast(torch.ones(3, 2)).sum(), fast(torch.ones(3, 2)).sum()
            first.backward(); optimizer.step()  # changed
            optimizer.zero_grad()
        print(first.item())
        {}"""
    healthy = traced(body.format(wrap, ""), compiled=True)
    assert healthy.findings == []
    assert [note in sentence for sentence in healthy.trace.unchecked] == [True]
    traced(body.format("net", ""))
    compiled, eager = map(float, capsys.readouterr().out.split())
    assert compiled == pytest.approx(eager)
    assert traced(body.format(wrap, "second.backward()"), compiled=True).comments("cause") == ["changed"]
    torch.compiler.reset()
