import torch
from torch import nn
from torch.nn.functional import mse_loss

torch.manual_seed(0)
encoder = nn.Linear(3, 2)
spy = nn.Linear(2, 1)
encoder_opt = torch.optim.Adam(encoder.parameters(), lr=0.02)
spy_opt = torch.optim.Adam(spy.parameters(), lr=0.01)

for step in range(150):
    x = torch.randn(64, 3)
    public, secret = x[:, :2], x[:, 2:]
    encoder_opt.zero_grad()
    spy_opt.zero_grad()

    code = encoder(x)
    encoder_loss = 10 * mse_loss(code, public) - 2 * mse_loss(spy(code), secret)
    encoder_loss.backward()
    encoder_opt.step()

    spy_loss = mse_loss(spy(code.detach()), secret)
    spy_loss.backward()
    spy_opt.step()
