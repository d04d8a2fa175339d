import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

torch.manual_seed(0)
x = torch.randn(64, 2)
side = (x[:, 0] > x[:, 1]).long()
size = x.norm(dim=1, keepdim=True)

trunk = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh())
side_head = nn.Linear(16, 2)
size_head = nn.Linear(16, 1)
opt = torch.optim.Adam([*trunk.parameters(), *side_head.parameters(), *size_head.parameters()], lr=0.01)

for step in range(200):
    features = trunk(x)
    side_loss = cross_entropy(side_head(features), side)
    size_loss = mse_loss(size_head(features), size)

    opt.zero_grad()
    side_loss.backward()
    opt.step()

    opt.zero_grad()
    size_loss.backward()
    opt.step()
