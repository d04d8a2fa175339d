import copy

import torch
from torch import nn

torch.manual_seed(314)
online = nn.Sequential(nn.Linear(2, 6), nn.Tanh(), nn.Linear(6, 1))
target = copy.deepcopy(online).requires_grad_(False)
actor = nn.Linear(3, 2)
online_opt, actor_opt = torch.optim.SGD(online.parameters(), lr=0.1), torch.optim.SGD(actor.parameters(), lr=0.1)


def soft_update(tau=0.3):
    for slow, fast in zip(target.parameters(), online.parameters()):
        slow.data.lerp_(fast.data, tau)


for update in range(10):
    actions = torch.randn(8, 2)
    online_opt.zero_grad()
    (online(actions) + actions.pow(2).sum(1, keepdim=True)).pow(2).mean().backward()
    online_opt.step()

    actor_loss = -target(actor(torch.randn(8, 3))).mean()
    soft_update()
    actor_opt.zero_grad()
    actor_loss.backward()
    actor_opt.step()
