import torch
from torch import nn


class Block(nn.Module):
    """Computes x + relu(linear(x))."""

    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(width, width)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.linear(x)
        out = self.relu(out)
        out += x
        return out


torch.manual_seed(0)
inputs = torch.randn(64, 2)
targets = (inputs[:, :1] * inputs[:, 1:]).tanh()
model = nn.Sequential(nn.Linear(2, 16), Block(16), nn.Linear(16, 1))
opt = torch.optim.Adam(model.parameters(), lr=0.01)

for step in range(200):
    opt.zero_grad()
    loss = (model(inputs) - targets).square().mean()
    loss.backward()
    opt.step()
