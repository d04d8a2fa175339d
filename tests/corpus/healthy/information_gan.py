"""InfoGAN: a third optimizer trains the generator and the code head together, on a loss of its own."""
import torch
from torch import nn

torch.manual_seed(411)
G, D, Q = nn.Linear(3, 4), nn.Linear(4, 1), nn.Linear(4, 1)
opt_g, opt_d = torch.optim.Adam(G.parameters()), torch.optim.Adam(D.parameters())
opt_info = torch.optim.Adam([*G.parameters(), *Q.parameters()])

for step in range(12):
    z = torch.randn(10, 3)
    fake = G(z)
    opt_g.zero_grad()
    g_loss = (D(fake) - 1).pow(2).mean()
    g_loss.backward()
    opt_g.step()

    opt_d.zero_grad()
    d_loss = (D(torch.rand(10, 4)) - 1).pow(2).mean() + D(fake.detach()).pow(2).mean()
    d_loss.backward()
    opt_d.step()

    opt_info.zero_grad()
    info_loss = (Q(G(z)) - z[:, :1]).pow(2).mean()
    info_loss.backward()
    opt_info.step()
