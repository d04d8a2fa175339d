import torch
from torch import nn
from torch.nn.functional import softplus

torch.manual_seed(0)
generator = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1))
discriminator = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
g_opt = torch.optim.Adam(generator.parameters(), lr=0.003, betas=(0.5, 0.999))
d_opt = torch.optim.Adam(discriminator.parameters(), lr=0.01, betas=(0.5, 0.999))

for step in range(500):
    real = 2 + 0.5 * torch.randn(64, 1)
    noise = torch.randn(64, 2)
    fake = generator(noise)
    d_loss = (softplus(-discriminator(real)) + softplus(discriminator(fake.detach()))).mean()
    g_loss = softplus(-discriminator(fake)).mean()

    d_opt.zero_grad()
    d_loss.backward()
    d_opt.step()

    g_opt.zero_grad()
    g_loss.backward()
    g_opt.step()

    if step % 20 == 0:
        print(f"step {step} gap {(fake.mean() - real.mean()).abs():.3f}")
