import copy
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

torch.manual_seed(115)
shared = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))
local = copy.deepcopy(shared)
shared_opt = torch.optim.RMSprop(shared.parameters(), lr=1e-2)


def pull():
    local.load_state_dict(shared.state_dict())


with ThreadPoolExecutor(1) as background:
    for rollout in range(8):
        states = torch.randn(10, 4)
        value_loss = (local(states) - states[:, :1]).pow(2).mean()
        background.submit(pull).result()
        local.zero_grad()
        value_loss.backward()
        for mine, theirs in zip(local.parameters(), shared.parameters()):
            theirs.grad = mine.grad.clone()
        shared_opt.step()
