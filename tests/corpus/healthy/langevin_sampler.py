"""An energy model samples by gradient steps on its input, with its own weights frozen meanwhile."""
import torch
from torch import nn

torch.manual_seed(402)
energy = nn.Sequential(nn.Linear(2, 8), nn.SiLU(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(energy.parameters(), lr=0.01)
chains = torch.randn(10, 2, requires_grad=True)

for step in range(10):
    energy.requires_grad_(False)
    for _ in range(4):
        energy(chains).sum().backward()
        chains.data.add_(-0.1 * chains.grad + 0.05 * torch.randn(10, 2))
        chains.grad.zero_()
    energy.requires_grad_(True)
    loss = energy(torch.randn(10, 2) + 2).mean() - energy(chains.detach()).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
