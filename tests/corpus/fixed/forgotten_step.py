import torch
from torch import nn

torch.manual_seed(318)
encoder, decoder = nn.Linear(6, 2), nn.Linear(2, 6)
encoder_opt = torch.optim.Adam(encoder.parameters(), lr=0.01)
decoder_opt = torch.optim.Adam(decoder.parameters(), lr=0.01)

for step in range(20):
    x = torch.randn(12, 6)
    encoder_opt.zero_grad()
    decoder_opt.zero_grad()
    loss = (decoder(encoder(x)) - x).pow(2).mean()
    loss.backward()
    encoder_opt.step()
    decoder_opt.step()
