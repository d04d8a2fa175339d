import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 1))
opt = torch.optim.SGD(net.parameters(), 0.05)
glob = copy.deepcopy(net.state_dict())
for step in range(20):
    x = torch.randn(16, 5)
    prox = 0.0
    for name, w in net.state_dict().items():
        prox += ((w - glob[name]) ** 2).sum()
    loss = F.mse_loss(net(x), x[:, :1]) + 0.5 * prox
    opt.zero_grad()
    loss.backward()
    opt.step()
