"""Conservative Q-learning (CQL) on top of SAC, from a fixed log of Pendulum steps."""

import copy
import math

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

SEED = 0
TRANSITIONS = 1000
UPDATES = 400
RL_STARTS = 10
EVALUATE_EVERY = 25
BATCH = 128
GAMMA = 0.95
TAU = 0.2
ALPHA = 0.01
PENALTY_WEIGHT = 0.02
POLICY_LR = 5e-3
Q_LR = 8e-3


class Policy(nn.Module):
    """A Gaussian, squashed into [-1, 1]."""

    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(3, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, 2)

    def forward(self, state, noise):
        hidden = self.fc2(self.fc1(state).relu()).relu()
        mean, log_std = self.fc3(hidden).chunk(2, dim=1)
        log_std = log_std.clamp(-5, 1)
        action = (mean + log_std.exp() * noise).tanh()
        log_prob = -0.5 * (noise**2 + math.log(2 * math.pi)) - log_std
        return action, log_prob - (1.000001 - action**2).log()


class QNetwork(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(4, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, 1)

    def forward(self, state, action):
        hidden = self.fc1(torch.cat([state, action], dim=1)).relu()
        return self.fc3(self.fc2(hidden).relu())


def record_log():
    """Short runs of random torques, each from a random angle and speed."""
    env = gym.make("Pendulum-v1").unwrapped
    rows = []
    for t, action in enumerate(rng.uniform(-1, 1, (TRANSITIONS, 1))):
        if t % 10 == 0:
            seed = SEED if t == 0 else None
            state, _ = env.reset(seed=seed, options={"y_init": 6.0})
        next_state, reward, *_ = env.step(2 * action)
        rows.append(np.concatenate([state, action, [reward / 10], next_state]))
        state = next_state
    return torch.tensor(np.stack(rows), dtype=torch.float32)


def sample_batch():
    return log[rng.integers(len(log), size=BATCH)].split([3, 1, 1, 3], dim=1)


@torch.no_grad()
def td_target(reward, next_state, noise):
    action, log_prob = policy(next_state, noise)
    worth = torch.min(q1_target(next_state, action), q2_target(next_state, action))
    return reward + GAMMA * (worth - ALPHA * log_prob)


@torch.no_grad()
def update_targets():
    for target, parameter in zip(target_parameters, q_parameters):
        target.lerp_(parameter, TAU)


@torch.no_grad()
def evaluate():
    """The mean return of three episodes, always from the same starting points."""
    envs = gym.make_vec("Pendulum-v1", num_envs=3)
    state, _ = envs.reset(seed=100)
    total = 0.0
    for _ in range(100):
        action, _ = policy(torch.from_numpy(state), noise=0.0)
        state, reward, *_ = envs.step(2 * action.numpy())
        total += reward.mean()
    return total


torch.manual_seed(SEED)
rng = np.random.default_rng(SEED)
log = record_log()
policy, q1, q2 = Policy(), QNetwork(), QNetwork()
q1_target, q2_target = copy.deepcopy(q1), copy.deepcopy(q2)
q_parameters = [*q1.parameters(), *q2.parameters()]
target_parameters = [*q1_target.parameters(), *q2_target.parameters()]
policy_opt = torch.optim.Adam(policy.parameters(), lr=POLICY_LR)
q_opt = torch.optim.Adam(q_parameters, lr=Q_LR)

for update in range(1, UPDATES + 1):
    state, action, reward, next_state = sample_batch()
    noise = torch.randn(3, BATCH, 1)

    new_action, log_prob = policy(state, noise[0])
    if update < RL_STARTS:  # Warm up by imitating the log.
        worth = -((new_action - action) ** 2)
    else:
        worth = torch.min(q1(state, new_action), q2(state, new_action))
    policy_loss = (ALPHA * log_prob - worth).mean()

    target = td_target(reward, next_state, noise[1])
    logged1, logged2 = q1(state, action), q2(state, action)
    q_loss = F.mse_loss(logged1, target) + F.mse_loss(logged2, target)
    if update >= RL_STARTS:  # Push Q down on the policy's actions, up on the log's.
        proposal, _ = policy(state, noise[2])
        penalty = q1(state, proposal) - logged1 + q2(state, proposal) - logged2
        q_loss = q_loss + PENALTY_WEIGHT * penalty.mean()

    q_opt.zero_grad()
    q_loss.backward()
    q_opt.step()

    policy_opt.zero_grad()
    policy_loss.backward()
    policy_opt.step()

    update_targets()
    if update % EVALUATE_EVERY == 0:
        print(f"update {update}  return {evaluate():.1f}")
