
import torch
from torch import nn

torch.manual_seed(0)

u = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
opt = torch.optim.Adam(u.parameters(), 1e-2)
for step in range(20):
    x = torch.rand(32, 1, requires_grad=True)
    (du,) = torch.autograd.grad(u(x).sum(), x, create_graph=True)
    (d2u,) = torch.autograd.grad(du.sum(), x, retain_graph=True)
    physics = ((d2u + torch.sin(x.detach())) ** 2).mean()
    loss = physics + u(torch.zeros(1, 1)).pow(2).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
