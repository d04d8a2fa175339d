import torch
from torch import nn

torch.manual_seed(0)
signals = torch.randn(64, 2) @ torch.randn(2, 8)

encoder, decoder = nn.Linear(8, 3), nn.Linear(3, 8)
encoder_opt = torch.optim.SGD(encoder.parameters(), lr=0.05)
decoder_opt = torch.optim.SGD(decoder.parameters(), lr=0.2)

for step in range(100):
    code = encoder(signals).tanh()
    code += 0.05 * torch.randn(64, 3)
    error = decoder(code)
    error -= signals
    rebuild_loss = error.square().mean()
    size_loss = code.abs().mean()

    encoder_opt.zero_grad()
    encoder.zero_grad()
    (rebuild_loss + 0.1 * size_loss).backward()
    encoder_opt.step()
    decoder_opt.step()
