import torch
from torch import nn

torch.manual_seed(116)
notes = nn.functional.one_hot(torch.arange(41) * 5 % 12).float()
cell, readout = nn.RNNCell(12, 10), nn.Linear(10, 12)
opt = torch.optim.SGD([{"params": cell.parameters()}, {"params": readout.parameters()}], lr=0.1)

hidden = torch.zeros(10)
for bar in range(0, 40, 4):
    hidden = hidden.detach()
    loss = 0
    for t in range(bar, bar + 4):
        hidden = cell(notes[t], hidden)
        loss = loss + nn.functional.cross_entropy(readout(hidden), notes[t + 1])
    opt.zero_grad()
    loss.backward(retain_graph=True)
    opt.step()
