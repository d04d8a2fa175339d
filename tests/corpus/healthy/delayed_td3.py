"""The actor steps every second update, and its loss leaves gradients in a critic that are cleared before use."""
from copy import deepcopy

import torch
from torch import nn

torch.manual_seed(213)
actor = nn.Sequential(nn.Linear(3, 1), nn.Tanh())
critics = nn.ModuleList(nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1)) for _ in range(2))
old_actor, old_critics = deepcopy(actor), deepcopy(critics)
actor_opt, critic_opt = torch.optim.Adam(actor.parameters()), torch.optim.Adam(critics.parameters())

for update in range(16):
    s, a, r, s2 = torch.randn(8, 3), torch.rand(8, 1), torch.randn(8, 1), torch.randn(8, 3)
    with torch.no_grad():
        following = torch.cat([s2, (old_actor(s2) + 0.2 * torch.randn(8, 1)).clamp_(-1, 1)], 1)
        y = r + 0.99 * torch.min(old_critics[0](following), old_critics[1](following))
    critic_loss = sum(nn.functional.mse_loss(q(torch.cat([s, a], 1)), y) for q in critics)
    critic_opt.zero_grad()
    critic_loss.backward()
    critic_opt.step()
    if update % 2:
        actor_loss = -critics[0](torch.cat([s, actor(s)], 1)).mean()
        actor_opt.zero_grad()
        actor_loss.backward()
        actor_opt.step()
        for new, old in ((actor, old_actor), (critics, old_critics)):
            for p, target in zip(new.parameters(), old.parameters()):
                target.data.copy_(0.005 * p.data + 0.995 * target.data)
