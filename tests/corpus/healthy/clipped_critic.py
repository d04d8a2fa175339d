"""The original WGAN clips the critic through .data, after its step and before any new forward pass."""
import torch
from torch import nn

torch.manual_seed(203)
generator, critic = nn.Linear(2, 3), nn.Sequential(nn.Linear(3, 8), nn.LeakyReLU(0.2), nn.Linear(8, 1))
opt_g = torch.optim.RMSprop(generator.parameters(), lr=1e-3)
opt_c = torch.optim.RMSprop(critic.parameters(), lr=1e-3)

for i in range(24):
    fake = generator(torch.randn(10, 2))
    opt_c.zero_grad()
    loss_c = critic(fake.detach()).mean() - critic(torch.rand(10, 3)).mean()
    loss_c.backward()
    opt_c.step()
    for p in critic.parameters():
        p.data.clamp_(-0.05, 0.05)
    if i % 3 == 0:
        opt_g.zero_grad()
        loss_g = -critic(fake).mean()
        loss_g.backward()
        opt_g.step()
