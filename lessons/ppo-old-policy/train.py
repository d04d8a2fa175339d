"""PPO on CartPole, with a clipped objective and a KL penalty."""

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

SEED = 0
ENVS = 32
ROLLOUTS = 70
ROLLOUT_STEPS = 24
EPOCHS = 6
GAMMA = 0.97
LAMBDA = 0.95
CLIP = 0.2
KL_WEIGHT = 0.5
LR = 2e-3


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


class Games:
    """CartPoles played side by side. Each starts again when it ends."""

    def __init__(self):
        self.envs = gym.make_vec("CartPole-v1", num_envs=ENVS, max_episode_steps=200)
        self.state = torch.from_numpy(self.envs.reset(seed=SEED)[0])
        self.totals = np.zeros(ENVS)
        self.scores = []

    def step(self, action):
        state, reward, terminated, truncated, _ = self.envs.step(action.numpy()[:, 0])
        self.state = torch.from_numpy(state)
        done = terminated | truncated
        self.totals += reward
        self.scores.extend(self.totals[done])
        self.totals[done] = 0
        # The step that restarts a game pays nothing, and leads nowhere either.
        return reward / 10, done | (reward == 0)


def log_prob_of(logits, actions):
    return logits.log_softmax(-1).gather(1, actions)


def kl_divergence(old_logits, logits):
    old, new = old_logits.log_softmax(-1), logits.log_softmax(-1)
    return (old.exp() * (old - new)).sum(-1).mean()


@torch.no_grad()
def estimate_advantages(states, outcomes):
    """Generalised advantage estimation. Gives advantages and the critic's targets."""
    values = critic(torch.cat([states, games.state])).numpy().reshape(-1, ENVS)
    gae = np.zeros_like(values)
    for t, (reward, done) in reversed(list(enumerate(outcomes))):
        future = GAMMA * ~done * (values[t + 1] + LAMBDA * gae[t + 1])
        gae[t] = reward + future - values[t]
    advantages = torch.from_numpy(gae[:-1].reshape(-1, 1))
    returns = advantages + torch.from_numpy(values[:-1].reshape(-1, 1))
    return (advantages - advantages.mean()) / advantages.std(), returns


torch.manual_seed(SEED)
games = Games()
actor = MLP(outputs=2)
critic = MLP(outputs=1)
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=LR)

for rollout in range(ROLLOUTS):
    states, actions, old_logits, old_log_probs, outcomes = [], [], [], [], []
    for _ in range(ROLLOUT_STEPS):
        logits = actor(games.state)
        action = torch.multinomial(logits.softmax(-1), 1)
        states.append(games.state)
        actions.append(action)
        old_logits.append(logits.clone())
        old_log_probs.append(log_prob_of(logits, action).clone())
        outcomes.append(games.step(action))
    states, actions = torch.cat(states), torch.cat(actions)
    advantages, returns = estimate_advantages(states, outcomes)
    if games.scores:
        print(f"rollout {rollout}  return {np.mean(games.scores[-20:]):.1f}")

    for epoch in range(EPOCHS):
        logits = actor(states)
        ratio = (log_prob_of(logits, actions) - torch.cat(old_log_probs)).exp()
        clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
        policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()
        kl_loss = KL_WEIGHT * kl_divergence(torch.cat(old_logits), logits)
        value_loss = F.mse_loss(critic(states), returns)
        loss = policy_loss + kl_loss + value_loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
