from itertools import pairwise

import torch
from torch import nn


class MLP(nn.Module):
    def __init__(self, widths):
        super().__init__()
        self.hidden = nn.ModuleList([nn.Linear(a, b) for a, b in pairwise(widths)])
        self.output = nn.Linear(widths[-1], 1)

    def forward(self, x):
        for layer in self.hidden:
            x = torch.relu(layer(x))
        return self.output(x)


torch.manual_seed(155)
mixes = torch.rand(32, 5)
strength = mixes.prod(1, keepdim=True)
mlp = MLP([5, 10, 10])
opt = torch.optim.Adam(mlp.parameters(), lr=0.01)
for epoch in range(15):
    opt.zero_grad()
    loss = nn.functional.mse_loss(mlp(mixes), strength)
    loss.backward()
    opt.step()
