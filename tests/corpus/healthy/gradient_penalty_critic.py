"""WGAN-GP: three backward passes into one critic step, and a generator loss that leaves gradients in the critic."""
import torch
from torch import nn

torch.manual_seed(202)
G = nn.Sequential(nn.Linear(2, 8), nn.ReLU(True), nn.Linear(8, 2))
D = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))
g_opt = torch.optim.Adam(G.parameters(), 1e-3, (0.0, 0.9))
d_opt = torch.optim.Adam(D.parameters(), 1e-3, (0.0, 0.9))

for iteration in range(8):
    for _ in range(3):
        real, fake = torch.randn(12, 2) + 3, G(torch.randn(12, 2)).detach()
        D.zero_grad()
        (-D(real).mean()).backward()
        D(fake).mean().backward()
        between = torch.lerp(real, fake, torch.rand(12, 1)).requires_grad_()
        (slope,) = torch.autograd.grad(D(between).sum(), between, create_graph=True)
        penalty = 10 * (slope.norm(dim=1) - 1).pow(2).mean()
        penalty.backward()
        d_opt.step()
    G.zero_grad()
    g_loss = -D(G(torch.randn(12, 2))).mean()
    g_loss.backward()
    g_opt.step()
