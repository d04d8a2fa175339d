"""The codebook is a buffer that follows the encoder by a moving average, written in the middle of the forward pass."""
import torch
from torch import nn


class Quantiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("codes", torch.randn(5, 2))

    def forward(self, z):
        nearest = torch.cdist(z.detach(), self.codes).argmin(1)
        chosen = self.codes[nearest]
        self.codes.data.index_add_(0, nearest, 0.05 * (z.data - chosen))
        return z + (chosen - z).detach(), (z - chosen).pow(2).mean()


torch.manual_seed(406)
encoder, quantiser, decoder = nn.Linear(6, 2), Quantiser(), nn.Linear(2, 6)
optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.01)
for step in range(24):
    x = torch.randn(10, 6)
    code, commitment = quantiser(encoder(x))
    loss = (decoder(code) - x).pow(2).mean() + 0.25 * commitment
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
