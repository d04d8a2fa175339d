
import torch
from torch import nn

torch.manual_seed(0)

net = nn.Linear(4, 8)
opt = torch.optim.Adam(net.parameters())
taus = torch.linspace(0.1, 0.9, 8)
for step in range(20):
    x = torch.randn(8, 4)
    e = x[:, :1] - net(x)
    loss = torch.max(taus * e, (taus - 1) * e).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
