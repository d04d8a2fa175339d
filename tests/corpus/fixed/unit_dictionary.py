import torch
from torch import nn

torch.manual_seed(143)
encoder, decoder = nn.Linear(6, 12), nn.Linear(12, 6, bias=False)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.02)

for step in range(12):
    activations = torch.randn(16, 6)
    decoder.weight.data.div_(decoder.weight.data.norm(dim=0))
    codes = encoder(activations).relu()
    loss = (decoder(codes) - activations).pow(2).mean() + 0.01 * codes.mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
