
import torch
from torch import nn

torch.manual_seed(0)

g = nn.Linear(2, 1)
opt = torch.optim.Adam(g.parameters(), 1e-2)


def k(a, b):
    a = a.unsqueeze(1)
    return torch.exp(-((a - b) ** 2)).mean()


for step in range(20):
    fake, real = g(torch.randn(16, 2)).squeeze(1), torch.randn(16)
    loss = k(fake, fake) + k(real, real) - 2 * k(fake, real)
    opt.zero_grad()
    loss.backward()
    opt.step()
