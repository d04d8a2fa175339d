
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Linear(4, 1)
opt = torch.optim.SGD(net.parameters(), 0.1)
for i in range(40):
    opt.zero_grad()
    x = torch.randn(4, 4)
    (F.mse_loss(net(x), x[:, :1]) / 4).backward()
    if (i + 1) % 4 == 0:
        opt.step()
