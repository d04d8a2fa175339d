import torch
from torch import nn


class Coupling(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Linear(2, 4)

    def forward(self, x):
        log_scale, shift = self.net(x[:, :2]).chunk(2, dim=1)
        x[:, 2:] = x[:, 2:] * log_scale.exp() + shift
        return x.flip(1), log_scale.sum(1)


torch.manual_seed(301)
flow = nn.ModuleList([Coupling(), Coupling()])
optimizer = torch.optim.Adam(flow.parameters(), lr=0.01)
for step in range(8):
    z, log_det = torch.rand(16, 4), 0
    for layer in flow:
        z, volume = layer(z)
        log_det = log_det + volume
    nll = (z.pow(2).sum(1) / 2 - log_det).mean()
    optimizer.zero_grad()
    nll.backward()
    optimizer.step()
