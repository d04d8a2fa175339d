
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Linear(5, 1)
opt = torch.optim.SGD(net.parameters(), 0.1)
for step in range(20):
    x = torch.randn(24, 5)
    y = (x[:, :1] > 0).float()
    w = torch.rand(24)
    each = F.binary_cross_entropy_with_logits(net(x), y, reduction="none")
    loss = torch.mean(each * w)
    opt.zero_grad()
    loss.backward()
    opt.step()
