
import torch
from torch import nn

torch.manual_seed(0)

net = nn.Linear(4, 1)
opt = torch.optim.Adam(net.parameters())
for step in range(20):
    x, t = torch.randn(12, 4), torch.rand(12, 1)
    risk = net(x).squeeze(1)
    at_risk = (t <= t.squeeze(1)).float()
    loss = -(risk - (at_risk * risk.exp()).sum(1).log()).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
