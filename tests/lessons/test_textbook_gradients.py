"""A solution trivially matches itself, so each is checked against the textbook's loss, written out afresh.

The script runs here without the tracer. Before each optimizer step, the loss is rebuilt from the raw data and
differentiated with torch.autograd.grad. That must be the gradient that the judge uses as its reference.
"""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal, kl_divergence
from torch.optim.optimizer import register_optimizer_step_pre_hook

from engine.course import compose, load_course
from engine.judging import job_for

COURSE = load_course()


def returns_to_go(rewards, gamma):
    return torch.tensor([sum(r * gamma**k for k, r in enumerate(rewards[t:])) for t in range(len(rewards))])


def actor_critic(s, optimizer, fixes, kept):
    returns = (1 - s.GAMMA) * returns_to_go(s.rewards, s.GAMMA)
    values = s.critic(s.states)[:, 0]
    if optimizer is s.critic_opt:
        return ((returns - values) ** 2).mean(), ["critic"]
    log_probs = Categorical(logits=s.actor(s.states)).log_prob(s.actions[:, 0])
    return -(log_probs * (returns - values.detach())).sum(), ["actor"]


def reinforce(s, optimizer, fixes, kept):
    returns = returns_to_go(s.rewards, s.GAMMA)
    returns = (returns - returns.mean()) / returns.std(correction=0)
    states, actions = (torch.tensor(array[: len(returns)]) for array in (s.buffer.states, s.buffer.actions))
    terms = -Categorical(probs=s.policy(states)).log_prob(actions) * returns
    if {"sum-losses", "reorder"} & set(fixes):
        batches = s.batches
    else:
        batches = [next(kept.setdefault(s.episode, iter(s.batches)))]
    return sum(terms[rows].mean() for rows in batches), ["policy"]


def ppo(s, optimizer, fixes, kept):
    old_actor = kept.setdefault(s.rollout, copy.deepcopy(s.actor))
    new, old = Categorical(logits=s.actor(s.states)), Categorical(logits=old_actor(s.states))
    ratio = (new.probs / old.probs).gather(1, s.actions)
    clipped = torch.where(s.advantages > 0, ratio.clamp(max=1 + s.CLIP), ratio.clamp(min=1 - s.CLIP))
    value_loss = ((s.critic(s.states) - s.returns) ** 2).mean()
    loss = -(clipped * s.advantages).mean() + s.KL_WEIGHT * kl_divergence(old, new).mean() + value_loss
    return loss * (s.EPOCHS if "sum-losses" in fixes else 1), ["actor", "critic"]


def squashed_gaussian(policy, state, noise):
    mean, log_std = policy.fc3(policy.fc2(policy.fc1(state).relu()).relu()).split(1, dim=1)
    gaussian = Normal(mean, log_std.clamp(-5, 1).exp())
    raw = gaussian.loc + gaussian.scale * noise
    return raw.tanh(), gaussian.log_prob(raw) - torch.log(1.000001 - raw.tanh() ** 2)


def cql(s, optimizer, fixes, kept):
    policy_before = kept.setdefault(s.update, copy.deepcopy(s.policy))
    if optimizer is s.policy_opt:
        action, log_prob = squashed_gaussian(s.policy, s.state, s.noise[0])
        if s.update < s.RL_STARTS:
            return (s.ALPHA * log_prob + (action - s.action) ** 2).mean(), ["policy"]
        return (s.ALPHA * log_prob - s.q1(s.state, action).minimum(s.q2(s.state, action))).mean(), ["policy"]
    action, log_prob = squashed_gaussian(policy_before, s.next_state, s.noise[1])
    future = s.q1_target(s.next_state, action).minimum(s.q2_target(s.next_state, action)) - s.ALPHA * log_prob
    proposal, _ = squashed_gaussian(policy_before, s.state, s.noise[2])
    loss = 0
    for q in (s.q1, s.q2):
        loss += ((q(s.state, s.action) - s.reward - s.GAMMA * future) ** 2).mean()
        if s.update >= s.RL_STARTS:
            loss += s.PENALTY_WEIGHT * (q(s.state, proposal).mean() - q(s.state, s.action).mean())
    return loss, ["q1", "q2"]


def ddpg(s, optimizer, fixes, kept):
    if optimizer is s.guide_opt:
        torques = [[np.clip(-5 * sin - speed if cos > 0.8 else speed, -1, 1)] for cos, sin, speed in s.state.tolist()]
        return ((s.guide(torch.tensor(s.state)) - torch.tensor(torques)) ** 2).mean(), ["guide"]
    if optimizer is s.actor_opt:
        return -s.critic(s.states, s.actor(s.states)).mean(), ["actor"]
    target = s.rewards + s.GAMMA * s.critic_target(s.next_states, s.actor_target(s.next_states))
    return ((s.critic(s.states, s.actions.detach()) - target) ** 2).mean(), ["critic"]


TEXTBOOK = {
    "actor-critic": actor_critic,
    "reinforce-replay": reinforce,
    "ppo-old-policy": ppo,
    "cql-step-order": cql,
    "ddpg-memory": ddpg,
}


class EnoughError(Exception):
    pass


def textbook_gradients(lesson, fixes):
    """{parameter name: its gradient at each of the judged steps}."""
    script, kept, gradients, steps = {"__name__": "__main__"}, {}, {}, []

    def derive(optimizer, args, kwargs):
        if steps.count(optimizer) == lesson.steps:
            raise EnoughError
        steps.append(optimizer)
        loss, networks = TEXTBOOK[lesson.id](SimpleNamespace(**script), optimizer, fixes, kept)
        parameters = {name: p for network in networks for name, p in script[network].named_parameters(network)}
        for name, gradient in zip(parameters, torch.autograd.grad(loss, list(parameters.values())), strict=True):
            gradients.setdefault(name, []).append(gradient.numpy().ravel())

    with register_optimizer_step_pre_hook(derive), torch.random.fork_rng(), pytest.raises(EnoughError):
        exec(compose(lesson, fixes), script)
    return gradients


@pytest.mark.parametrize(
    ("name", "fixes"),
    [(name, fixes) for name in TEXTBOOK for fixes in COURSE.get(name).solutions],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
)
@pytest.mark.exhaustive
def test_a_solution_has_the_textbook_gradient_at_every_judged_step(sandbox, name, fixes):
    lesson = COURSE.get(name)
    expected = textbook_gradients(lesson, fixes)
    trace = sandbox.run(job_for(lesson, compose(lesson, fixes))).trace
    reference = {p.name: [np.frombuffer(g, np.float32) for g in p.gradients] for p in trace.parameters if p.updates}

    assert reference.keys() == expected.keys()
    for network in {name.split(".")[0] for name in expected}:
        names = [name for name in expected if name.startswith(network + ".")]
        right, got = (np.hstack([np.stack(side[name]) for name in names]) for side in (expected, reference))
        assert got.shape == right.shape
        assert len(right) >= 4
        errors = np.linalg.norm(got - right, axis=1) / np.linalg.norm(right, axis=1)
        assert errors.max() < 1e-3, (network, errors)
