
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Conv2d(1, 1, 3, padding=1)
opt = torch.optim.Adam(net.parameters(), 1e-2)
for step in range(20):
    x = torch.randn(4, 1, 4, 4)
    m = (x > 0).float()
    z = net(x)
    p = z.sigmoid()
    pt = torch.where(m > 0, p, 1 - p).detach()
    loss = (
        ((1 - pt) ** 2 * F.binary_cross_entropy_with_logits(z, m, reduction="none")).mean()
        + 1
        - (2 * (p * m).sum() + 1) / (p.sum() + m.sum() + 1)
    )
    opt.zero_grad()
    loss.backward()
    opt.step()
