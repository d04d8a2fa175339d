import torch
from torch import nn

torch.manual_seed(320)
encoder, decoder = nn.Linear(6, 2), nn.Linear(2, 6)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.01)

for step in range(20):
    x = torch.randn(12, 6)
    posterior = torch.distributions.Normal(encoder(x), 0.1)
    z = posterior.rsample()
    loss = (decoder(z) - x).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
