import torch
from torch import nn


class Autoregressive(nn.Module):
    def __init__(self, n):
        super().__init__()
        self.weight = nn.Parameter(0.1 * torch.randn(n, n))
        self.mask = torch.ones(n, n).tril(-1)

    def forward(self, x):
        return nn.functional.linear(x, self.weight * self.mask)


torch.manual_seed(306)
made = Autoregressive(5)
optimizer = torch.optim.Adam(made.parameters(), lr=0.05)
for step in range(10):
    walk = torch.randn(12, 5).cumsum(1)
    loss = (made(walk) - walk).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
