
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Conv2d(1, 1, 3, padding=1)
opt = torch.optim.SGD(net.parameters(), 0.1)
for step in range(60):
    x = torch.randn(2, 1, 6, 6)
    m = (x > (9 if step == 40 else 1)).float()
    per = F.binary_cross_entropy_with_logits(net(x), m, reduction="none")
    loss = (per * m).sum() / m.sum() + per.mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
