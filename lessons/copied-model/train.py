import copy

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(3, 8)
        self.head = nn.Linear(8, 1)

    def forward(self, x):
        hidden = self.body(x).tanh()
        self.last_hidden = hidden  # For plots.
        return self.head(hidden)


torch.manual_seed(0)
inputs = torch.randn(32, 3)
targets = inputs[:, :1] - inputs[:, 1:2]
model = Net()
opt = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(30):
    if step % 5 == 0:
        snapshot = copy.deepcopy(model)
    with torch.no_grad():
        earlier = snapshot(inputs)
    output = model(inputs)
    loss = (output - targets).square().mean() + (output - earlier).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
