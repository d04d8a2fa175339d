
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Linear(4, 1)
opt = torch.optim.SGD(net.parameters(), 0.05)
b = 0.0
for step in range(20):
    x = torch.randn(16, 4)
    base = F.mse_loss(net(x), x[:, :1])
    b = 0.5 * base.item()
    loss = (base - b).abs() + b
    opt.zero_grad()
    loss.backward()
    opt.step()
