"""What the lessons say about their own scripts, checked by running them on plain PyTorch, with no tracer."""

import weakref

import numpy as np
import pytest
import torch

from tests.lessons.running import COURSE, gradient, relative_error, run


def test_a_retained_graph_is_released_with_its_last_reference():
    class Marker:
        pass

    alive = weakref.WeakSet()

    def count_graphs(s):
        s.prediction.grad_fn.metadata["marker"] = marker = Marker()
        alive.add(marker)
        return len(alive)

    retain_both = [(".backward()", ".backward(retain_graph=True)")]
    assert run("backward-frees", "", count_graphs, edits=retain_both).measured == [1] * 30


def test_adding_through_data_makes_exp_use_the_sum_as_its_derivative():
    s = run("saved-tensors", "data", steps=1)
    assert torch.allclose(s.w.grad, s.x.T @ (2 * (s.rate - s.y) / 16 * (s.score.exp() + 1)), atol=1e-6)


def test_views_share_a_version_and_a_detached_column_gets_a_zero_gradient():
    s = run("shared-views", "", edits=[("loss.backward()", "break")])
    assert s.out._version == s.speed._version == s.angle._version == 1
    assert torch.equal(s.speed, (s.x @ s.w)[:, 0])
    assert run("shared-views", "detach clone", steps=1).w.grad.any(dim=0).tolist() == [True, False]


def test_rounding_through_data_zeroes_the_gradient_and_rounding_out_of_place_is_right():
    assert not run("detach-or-clone", "data", steps=1).w.grad.any()
    rounded = run("detach-or-clone", edits=[("guess.round_()", "guess = probability.round()")])
    assert torch.equal(rounded.w, run("detach-or-clone", "clone").w)


@pytest.mark.parametrize(("fixes", "is_leaf"), [("new-tensor", False), ("new-tensor no-grad", True)])
def test_a_rebound_parameter_is_no_leaf_or_requires_no_gradient(fixes, is_leaf):
    s = run("leaf-update", fixes)
    assert (s.p.is_leaf, s.p.requires_grad) == (is_leaf, not is_leaf)
    assert s.loss == run("leaf-update", fixes, edits=[("range(30)", "range(1)")]).loss


def test_without_zero_grad_the_loss_falls_and_then_keeps_swinging():
    losses = run("gradients-accumulate", "", lambda s: s.loss.item()).measured
    assert losses[2] < losses[0] / 2
    assert max(losses[-10:]) > 0.8 * losses[0] > 10 * min(losses[-10:])


def test_a_summed_loss_diverges_unless_the_learning_rate_is_16_times_smaller():
    assert run("scalar-loss", "sum").loss > 1e9
    slower = run("scalar-loss", "sum", edits=[("lr=0.1", "lr=0.1 / 16")])
    assert torch.allclose(slower.w, run("scalar-loss", "mean").w)


def test_a_roughness_from_numpy_has_no_effect_on_training():
    without = run("numpy-detour", "torch-diff", edits=[("misfit + 2 * roughness", "misfit")])
    assert torch.equal(run("numpy-detour", "detach").w, without.w)


def test_summed_losses_settle_the_critic_far_above_the_returns():
    def measure(s):
        returns = s.discount(s.rewards)
        return returns.max().item(), (returns - s.advantage).mean().item(), s.advantage.max().item(), sum(s.rewards)

    episodes = np.array(run("actor-critic", "sum-losses", measure, before="critic_opt").measured)
    returns, values, advantages, scores = episodes[20:].T
    assert returns.max() < 1 < np.median(values) / 2
    assert values[-50:].mean() < 2 * values[:50].mean()
    assert (advantages < 0).mean() > 0.9
    assert scores[-50:].mean() < 50


def test_anomaly_mode_names_the_rollout_and_not_the_lines_that_store_the_graph():
    with pytest.warns(UserWarning) as caught, pytest.raises(RuntimeError), torch.autograd.detect_anomaly():
        run("ppo-old-policy", "retain-graph")
    (report,) = [str(warning.message) for warning in caught if "Error detected in" in str(warning.message)]
    lines = enumerate(COURSE.get("ppo-old-policy").source.splitlines(), 1)
    named = [line.strip() for number, line in lines if f'"train.py", line {number},' in report]
    assert named == ["return self.fc3(hidden)", "logits = actor(games.state)"]


def test_recomputed_old_values_keep_the_ratio_at_one():
    assert max(run("ppo-old-policy", "recompute", lambda s: (s.ratio - 1).abs().max(), steps=12).measured) < 1e-6


def test_a_detached_q_leaves_the_policy_nearly_uniform():
    s = run("cql-step-order", "detach", before="policy_opt", steps=200)
    assert s.log_prob.mean().item() == pytest.approx(np.log(1 / 2), abs=0.15)


def test_only_the_guide_puts_graphs_in_the_ddpg_memory():
    assert run("ddpg-memory", "detach-batch", before="critic_opt", steps=1).memory.actions.requires_grad
    assert not run("ddpg-memory", "detach-guide", before="critic_opt", steps=1).memory.actions.requires_grad


def test_the_ddpg_memorys_history_grows_with_every_write_after_a_graph_is_stored():
    s = run("ddpg-memory", "detach-batch", before="critic_opt", steps=3)
    node, writes = s.memory.actions.grad_fn, 0
    while node is not None:
        node, writes = node.next_functions[0][0], writes + 1
    assert writes == s.step + 1


def test_the_two_gan_orders_give_the_generator_different_gradients():
    later, first = (run("gan-step-order", fix, before="g_opt", steps=1) for fix in ("recompute", "reorder"))
    assert relative_error(gradient(first.generator), gradient(later.generator)) > 0.1


def test_an_rnn_detached_at_every_value_learns_but_less_well():
    right, cut = (run("rnn-state", fix, lambda s: s.loss.item()).measured for fix in ("detach", "detach-always"))
    assert 2 * np.mean(right[-20:]) < np.mean(cut[-20:]) < cut[0] / 20


def test_a_detached_shortcut_changes_only_the_gradient_of_the_layer_before_the_block():
    cut, right = (run("residual-relu", fixes, steps=1).model for fixes in ("detach new-tensor", "new-tensor"))
    assert [torch.equal(gradient(a), gradient(b)) for a, b in zip(cut, right, strict=True)] == [False, True, True]


@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_requires_grad_on_a_cut_loss_gives_only_the_loss_a_gradient():
    s = run("cut-graph", "requires-grad", steps=1)
    assert s.loss.grad == 1
    assert s.model.weight.grad is None


def test_a_logged_loss_keeps_its_nodes_and_not_their_saved_tensors():
    square = run("logged-loss").history[0].grad_fn.next_functions[0][0]
    assert square.name() == "PowBackward0"
    with pytest.raises(RuntimeError, match="already been freed"):
        _ = square._saved_self


def test_layers_in_a_plain_list_get_gradients_and_are_not_saved():
    plain, registered = run("plain-list"), run("plain-list", "module-list")
    assert gradient(plain.model.layers[0]).any()
    assert list(plain.model.state_dict()) == ["head.weight", "head.bias"]
    assert plain.loss > 20 * registered.loss


def test_both_losses_fall_in_spite_of_the_fused_step():
    losses = run("fused-step", "", lambda s: (s.simulator_loss.item(), s.miss_loss.item()), before="thrower_opt")
    assert (np.array(losses.measured[-1]) < np.array(losses.measured[0]) / 20).all()


def test_the_stray_gradient_reverses_the_spys_own():
    wrong, right = (run("stray-gradient", fixes, before="spy_opt", steps=1) for fixes in ("", "zero-later"))
    assert relative_error(gradient(wrong.spy), -gradient(right.spy)) < 1e-5
    assert run("stray-gradient").spy_loss > 10 * right.spy_loss
