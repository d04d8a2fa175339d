import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(64, 2) @ torch.randn(2, 6)
encoder = nn.Linear(6, 2)
decoder = nn.Linear(2, 6)
opt = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=0.03)

for step in range(150):
    opt.zero_grad()
    exact = encoder(x)
    code = exact.round()
    loss = (decoder(code) - x).square().mean()
    loss.backward()
    opt.step()
