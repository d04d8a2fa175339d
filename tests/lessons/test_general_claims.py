"""What the lessons and the glossary say about PyTorch in general."""

from itertools import product

import pytest
import torch


def leaf():
    return torch.tensor([0.5, -1.5, 2.0], requires_grad=True)


def step(tensor, **options):
    tensor.grad = torch.ones(3)
    torch.optim.Adam([tensor], **options).step()


@pytest.mark.parametrize(
    ("write", "changes_values", "raises_version"),
    [
        pytest.param(lambda t: t.add_(1), True, True, id="add_"),
        pytest.param(lambda t: t[:1].add_(1), True, True, id="view"),
        pytest.param(lambda t: t.detach().add_(1), True, True, id="detach"),
        pytest.param(torch.no_grad()(lambda t: t.add_(1)), True, True, id="no_grad"),
        pytest.param(step, True, True, id="step"),
        pytest.param(lambda t: t.data.add_(1), True, False, id="data"),
        pytest.param(lambda t: t.numpy().fill(0), True, False, id="numpy"),
        pytest.param(lambda t: step(t, fused=True), True, False, id="fused step"),
        pytest.param(lambda t: t.clone().add_(1), False, False, id="clone"),
        pytest.param(lambda t: t.requires_grad_(), False, False, id="requires_grad_"),
    ],
)
def test_which_writes_change_a_tensor_and_which_raise_its_version(write, changes_values, raises_version):
    tensor = torch.ones(3)
    write(tensor)
    assert (bool((tensor != 1).any()), tensor._version > 0) == (changes_values, raises_version)


@pytest.mark.parametrize("operation", [torch.exp, torch.relu, torch.sigmoid, torch.tanh, lambda t: t.softmax(0)])
def test_an_activation_saves_its_result_and_makes_no_copy(operation):
    result = operation(leaf())
    assert result.grad_fn._saved_result.data_ptr() == result.data_ptr()


def test_a_second_pass_fails_only_through_a_node_that_saved_a_tensor():
    added, squared = (leaf() + 2).sum(), leaf().square().sum()
    for loss in (added, added, squared):
        loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        squared.backward()


def test_numpy_refuses_a_parameter_only_while_autograd_is_recording():
    with pytest.raises(RuntimeError, match="requires grad"):
        leaf().numpy()
    with torch.no_grad():
        assert leaf().numpy().tolist() == [0.5, -1.5, 2.0]


def test_reinforce_on_an_older_policys_episodes_is_biased_without_importance_weights():
    """Exact expectations, over every episode of two steps with three actions."""
    logits, episodes = leaf(), torch.tensor(list(product(range(3), repeat=2)))
    returns = (episodes[:, 0] - 2 * episodes[:, 1]).float().square()
    log_prob = logits.log_softmax(0)[episodes].sum(1)
    current, older = log_prob.detach().exp(), torch.tensor([0.6, 0.3, 0.1])[episodes].prod(1)

    def gradient(objective):
        return torch.autograd.grad(objective.sum(), logits, retain_graph=True)[0]

    right = gradient(log_prob.exp() * returns)
    assert not torch.allclose(gradient(older * log_prob * returns), right, rtol=0.2)
    assert torch.allclose(gradient(older * (current / older) * log_prob * returns), right, atol=1e-5)
