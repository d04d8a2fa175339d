"""REINFORCE on CartPole, trained in minibatches from a replay buffer."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

SEED = 1
TOTAL_STEPS = 12_000
MINIBATCHES = 2
MAX_STEPS = 200
GAMMA = 0.98
LR = 5e-3


class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc1 = nn.Linear(4, 64, bias=False)
        self.fc2 = nn.Linear(64, 2, bias=False)

    def forward(self, state):
        return self.fc2(self.fc1(state).tanh()).softmax(-1)


class RingBuffer(Dataset):
    def __init__(self, capacity):
        self.capacity = capacity
        self.states = np.zeros((capacity, 4), dtype=np.float32)
        self.actions = np.zeros(capacity, dtype=np.int64)
        self.returns = np.zeros(capacity, dtype=np.float32)
        self.log_probs = torch.zeros(capacity)
        self.count = 0

    def add(self, state, action, log_prob):
        i = self.count % self.capacity
        self.states[i] = state
        self.actions[i] = action
        self.log_probs[i] = log_prob
        self.count += 1

    def finish(self, rewards):
        """Score each step by the discounted return that followed it."""
        future = 0.0
        returns = np.zeros(len(rewards))
        for t in reversed(range(len(rewards))):
            returns[t] = future = rewards[t] + GAMMA * future
        self.returns[: len(rewards)] = (returns - returns.mean()) / returns.std()

    def clear(self):
        self.count = 0

    def __len__(self):
        return min(self.count, self.capacity)

    def __getitem__(self, rows):
        log_probs = self.log_probs[rows]
        return self.states[rows], self.actions[rows], log_probs, self.returns[rows]


torch.manual_seed(SEED)
rng = np.random.default_rng(SEED)
env = gym.make("CartPole-v1", max_episode_steps=MAX_STEPS)
env.reset(seed=SEED)
policy = Policy()
optimizer = torch.optim.AdamW(policy.parameters(), lr=LR)
buffer = RingBuffer(MAX_STEPS)

episode, steps = 0, 0
while steps < TOTAL_STEPS:
    buffer.clear()
    state, _ = env.reset()
    rewards, done = [], False
    while not done:
        probs = policy(torch.from_numpy(state))
        action = int(rng.random() < probs.tolist()[1])
        buffer.add(state, action, probs[action].log())
        state, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        done = terminated or truncated
    buffer.finish(rewards)
    episode, steps = episode + 1, steps + len(rewards)
    print(f"episode {episode}  return {sum(rewards):.1f}")

    batches = np.array_split(rng.permutation(len(buffer)), MINIBATCHES)
    loader = DataLoader(buffer, sampler=batches, batch_size=None)
    for states, actions, log_probs, returns in loader:
        loss = -(log_probs * returns).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
