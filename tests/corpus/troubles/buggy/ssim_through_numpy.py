
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


def ssim(a, b):
    a, b = a.detach().cpu().numpy(), b.cpu().numpy()
    return (2 * a.mean() * b.mean() + 1e-4) / (a.mean() ** 2 + b.mean() ** 2 + 1e-4)


net = nn.Conv2d(1, 1, 3, padding=1)
opt = torch.optim.Adam(net.parameters(), 1e-2)
for step in range(20):
    x = torch.rand(4, 1, 8, 8)
    out = net(x + 0.1 * torch.randn_like(x))
    loss = 0.2 * F.l1_loss(out, x) + 0.8 * (1 - ssim(out, x))
    opt.zero_grad()
    loss.backward()
    opt.step()
