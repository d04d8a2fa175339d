
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Linear(4, 1)
lam = torch.zeros((), requires_grad=True)
o1, o2 = torch.optim.SGD(net.parameters(), 0.05), torch.optim.SGD([lam], 0.05, maximize=True)
ema = 0.0
for step in range(20):
    x = torch.randn(16, 4)
    out = net(x)
    c = out.abs().mean() - 0.5
    ema = 0.9 * ema + 0.1 * c.item()
    smooth = c + (ema - c).detach()
    loss = F.mse_loss(out, x[:, :1]) + lam.exp() * smooth
    o1.zero_grad()
    o2.zero_grad()
    loss.backward()
    o1.step()
    o2.step()
