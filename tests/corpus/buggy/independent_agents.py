from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Agent:
    actor: nn.Module
    optimizer: torch.optim.Optimizer


torch.manual_seed(305)
actors = [nn.Sequential(nn.Linear(3, 6), nn.Tanh(), nn.Linear(6, 1)) for _ in range(2)]
agents = [Agent(actor, torch.optim.Adam(actor.parameters(), lr=0.01)) for actor in actors]

for update in range(8):
    obs = torch.randn(10, 3)
    actions = [agent.actor(obs) for agent in agents]
    for i, agent in enumerate(agents):
        joint = actions[i] + actions[1 - i]
        loss = (joint - obs[:, i : i + 1]).pow(2).mean()
        agent.optimizer.zero_grad()
        loss.backward(retain_graph=True)
        agent.optimizer.step()
