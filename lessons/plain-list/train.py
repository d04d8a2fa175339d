import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(2, 8), nn.Linear(8, 8)]
        self.head = nn.Linear(8, 1)

    def forward(self, x):
        for layer in self.layers:
            x = torch.tanh(layer(x))
        return self.head(x)


torch.manual_seed(0)
inputs = torch.randn(64, 2)
targets = (inputs[:, :1] * inputs[:, 1:]).tanh()
model = Net()
opt = torch.optim.Adam(model.parameters(), lr=0.01)

for step in range(300):
    opt.zero_grad()
    loss = (model(inputs) - targets).square().mean()
    loss.backward()
    opt.step()
