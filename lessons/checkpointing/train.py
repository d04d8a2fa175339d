import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
x = torch.randn(64, 4)
y = x[:, :1] * x[:, 1:2]
block = nn.Sequential(nn.Linear(4, 16), nn.Tanh())
head = nn.Linear(16, 1)
opt = torch.optim.Adam([*block.parameters(), *head.parameters()], lr=0.03)

for step in range(100):
    opt.zero_grad()
    hidden = checkpoint(block, x, use_reentrant=True)
    loss = (head(hidden) - y).square().mean()
    loss.backward()
    opt.step()
