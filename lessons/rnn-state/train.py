import torch
from torch import nn

torch.manual_seed(0)
wave = torch.sin(0.4 * torch.arange(801.0)).reshape(-1, 1, 1)
cell = nn.RNNCell(1, 16)
readout = nn.Linear(16, 1)
opt = torch.optim.Adam([*cell.parameters(), *readout.parameters()], lr=0.01)

hidden = torch.zeros(1, 16)
for start in range(0, 800, 4):
    states = []
    for value in wave[start : start + 4]:
        hidden = cell(value, hidden)
        states.append(hidden)
    loss = (readout(torch.stack(states)) - wave[start + 1 : start + 5]).square().mean()

    opt.zero_grad()
    loss.backward()
    opt.step()
