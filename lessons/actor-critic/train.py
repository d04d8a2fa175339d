"""Advantage actor-critic on CartPole, with one update per episode."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn

SEED = 0
EPISODES = 170
GAMMA = 0.98
ACTOR_LR = 2e-3
CRITIC_LR = 5e-3


class MLP(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.fc1 = nn.Linear(4, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, outputs)

    def forward(self, state):
        hidden = self.fc1(state).tanh()
        hidden = self.fc2(hidden).tanh()
        return self.fc3(hidden)


@torch.no_grad()
def play_episode():
    states, actions, rewards = [], [], []
    state, _ = env.reset()
    done = False
    while not done:
        probs = actor(torch.from_numpy(state)).softmax(-1).tolist()
        action = int(rng.random() < probs[1])
        states.append(state)
        actions.append([action])
        state, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        done = terminated or truncated
    return torch.from_numpy(np.stack(states)), torch.tensor(actions), rewards


def discount(rewards):
    """The return that followed each step, scaled to lie between 0 and 1."""
    returns, future = [], 0.0
    for reward in reversed(rewards):
        future = (1 - GAMMA) * reward + GAMMA * future
        returns.append([future])
    return torch.tensor(returns[::-1])


torch.manual_seed(SEED)
rng = np.random.default_rng(SEED)
env = gym.make("CartPole-v1", max_episode_steps=200)
env.reset(seed=SEED)
actor = MLP(outputs=2)
critic = MLP(outputs=1)
actor_opt = torch.optim.Adam(actor.parameters(), lr=ACTOR_LR)
critic_opt = torch.optim.Adam(critic.parameters(), lr=CRITIC_LR)

for episode in range(EPISODES):
    states, actions, rewards = play_episode()
    print(f"episode {episode}  return {sum(rewards):.1f}")

    log_probs = actor(states).log_softmax(-1).gather(1, actions)
    advantage = discount(rewards) - critic(states)
    actor_loss = -(log_probs * advantage).sum()
    critic_loss = advantage.pow(2).mean()

    actor_opt.zero_grad()
    actor_loss.backward()
    actor_opt.step()

    critic_opt.zero_grad()
    critic_loss.backward()
    critic_opt.step()
