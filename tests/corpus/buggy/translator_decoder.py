import torch
from torch import nn

torch.manual_seed(146)
encoder, decoder = nn.GRU(4, 8, batch_first=True), nn.Linear(8, 4)
encoder_optimizer = torch.optim.SGD(encoder.parameters(), lr=0.05)
decoder_optimizer = torch.optim.SGD(decoder.parameters(), lr=0.05)

for iteration in range(12):
    source = torch.randn(6, 5, 4)
    encoder_optimizer.zero_grad()
    encoder_optimizer.zero_grad()
    states, _ = encoder(source)
    loss = nn.functional.mse_loss(decoder(states), source.flip(1))
    loss.backward()
    encoder_optimizer.step()
    decoder_optimizer.step()
