
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Sequential(nn.Linear(6, 12), nn.ReLU(), nn.Linear(12, 3), nn.Sigmoid())


def focal(logits, y):
    ce = F.binary_cross_entropy_with_logits(logits, y, reduction="none")
    return ((1 - torch.exp(-ce)) ** 2 * ce).mean()


opt = torch.optim.Adam(net.parameters(), 1e-2)
for step in range(20):
    x = torch.randn(16, 6)
    out = net(x)
    loss = focal(out, (x[:, :3] > 0).float())
    opt.zero_grad()
    loss.backward()
    opt.step()
