"""DDPG on Pendulum. A guide, which imitates a simple controller, helps it explore."""

import copy

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

SEED = 0
ENVS = 4
STEPS = 880
EPISODE_STEPS = 80
GUIDED_STEPS = 120
GUIDE_ACTS_EVERY = 4
DDPG_STARTS = 11
BATCH = 128
GAMMA = 0.95
TAU = 0.1
NOISE = 0.2
ACTOR_LR = 2e-3
CRITIC_LR = 5e-3


class Actor(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(3, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, 1)

    def forward(self, state):
        return self.fc3(self.fc2(self.fc1(state).relu()).relu()).tanh()


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(4, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, 1)

    def forward(self, state, action):
        hidden = self.fc1(torch.cat([state, action], dim=1)).relu()
        return self.fc3(self.fc2(hidden).relu())


class Memory:
    def __init__(self, capacity):
        self.states = torch.zeros(capacity, 3)
        self.actions = torch.zeros(capacity, 1)
        self.rewards = torch.zeros(capacity, 1)
        self.next_states = torch.zeros(capacity, 3)
        self.size = 0

    def add(self, state, action, reward, next_state):
        rows = slice(self.size, self.size + ENVS)
        self.states[rows] = torch.from_numpy(state)
        self.actions[rows] = action
        self.rewards[rows] = torch.from_numpy(reward[:, None] / 10)
        self.next_states[rows] = torch.from_numpy(next_state)
        self.size += ENVS

    def sample(self):
        rows = torch.randint(self.size, (BATCH,))
        actions = self.actions[rows]
        return self.states[rows], actions, self.rewards[rows], self.next_states[rows]


def train_guide(state):
    """Imitate a controller that pumps up the swing, and brakes near the top."""
    cos, sin, speed = state.T
    torque = np.where(cos > 0.8, -5 * sin - speed, speed).clip(-1, 1)
    imitation = guide(torch.from_numpy(state))
    guide_loss = F.mse_loss(imitation, torch.from_numpy(torque[:, None]))
    guide_opt.zero_grad()
    guide_loss.backward()
    guide_opt.step()


@torch.no_grad()
def td_target(rewards, next_states):
    return rewards + GAMMA * critic_target(next_states, actor_target(next_states))


@torch.no_grad()
def update_targets():
    for target, parameter in target_pairs:
        target.lerp_(parameter, TAU)


torch.manual_seed(SEED)
envs = gym.make_vec("Pendulum-v1", num_envs=ENVS)
guide, actor, critic = Actor(), Actor(), Critic()
actor_target, critic_target = copy.deepcopy(actor), copy.deepcopy(critic)
target_pairs = [
    *zip(actor_target.parameters(), actor.parameters()),
    *zip(critic_target.parameters(), critic.parameters()),
]
guide_opt = torch.optim.Adam(guide.parameters(), lr=ACTOR_LR)
actor_opt = torch.optim.Adam(actor.parameters(), lr=ACTOR_LR)
critic_opt = torch.optim.Adam(critic.parameters(), lr=CRITIC_LR)
memory = Memory(STEPS * ENVS)
state, _ = envs.reset(seed=SEED)
total = 0.0

for step in range(STEPS):
    if step < GUIDED_STEPS and step % GUIDE_ACTS_EVERY == 0:
        action = guide(torch.from_numpy(state))
    else:
        action = actor(torch.from_numpy(state)).detach()
    action = (action + NOISE * torch.randn(ENVS, 1)).clamp(-1, 1)
    next_state, reward, *_ = envs.step(2 * action.detach().numpy())
    memory.add(state, action, reward, next_state)
    if step < GUIDED_STEPS:
        train_guide(state)

    if step >= DDPG_STARTS:
        states, actions, rewards, next_states = memory.sample()
        target = td_target(rewards, next_states)

        critic_loss = F.mse_loss(critic(states, actions), target)
        critic_opt.zero_grad()
        critic_loss.backward()
        critic_opt.step()

        actor_loss = -critic(states, actor(states)).mean()
        actor_opt.zero_grad()
        actor_loss.backward()
        actor_opt.step()

        update_targets()

    state, total = next_state, total + reward.mean()
    if (step + 1) % EPISODE_STEPS == 0:
        print(f"step {step + 1}  return {total:.1f}")
        (state, _), total = envs.reset(), 0.0
