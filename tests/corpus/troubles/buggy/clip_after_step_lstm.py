
import torch
from torch import nn

torch.manual_seed(0)

net = nn.LSTM(3, 6)
opt = torch.optim.SGD(net.parameters(), 0.5)
for step in range(20):
    x = torch.randn(9, 4, 3)
    loss = (net(x)[0] - 3).pow(2).mean()
    loss.backward()
    opt.step()
    opt.zero_grad()
    torch.nn.utils.clip_grad_norm_(net.parameters(), 0.25)
