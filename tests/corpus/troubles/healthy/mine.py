
import torch
from torch import nn

torch.manual_seed(0)

T = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), nn.Linear(8, 1))
opt = torch.optim.Adam(T.parameters())
ma = 1.0
for step in range(20):
    x = torch.randn(16, 1)
    y = x + torch.randn(16, 1)
    et = T(torch.cat([x, y.flip(0)], 1)).exp().mean()
    ma = 0.99 * ma + 0.01 * et.detach()
    loss = -(T(torch.cat([x, y], 1)).mean() - et / ma)
    opt.zero_grad()
    loss.backward()
    opt.step()
