
import torch
from torch import nn

torch.manual_seed(0)

net = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 1))
opt = torch.optim.Adam(net.parameters(), 1e-2)


def rmse(pred, target):
    return torch.sqrt(torch.mean((pred - target) ** 2))


for step in range(20):
    x = torch.randn(24, 5)
    loss = rmse(net(x), x.sum(1))
    opt.zero_grad()
    loss.backward()
    opt.step()
