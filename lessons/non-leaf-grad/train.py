import torch
from torch import nn


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(3)).to(torch.float64)
        self.bias = nn.Parameter(torch.zeros(1, dtype=torch.float64))

    def forward(self, x):
        return x @ self.weight + self.bias


torch.manual_seed(0)
inputs = torch.randn(32, 3, dtype=torch.float64)
targets = inputs[:, 0] - 2 * inputs[:, 1] + 3
model = Line()
opt = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(30):
    opt.zero_grad()
    loss = (model(inputs) - targets).square().mean()
    loss.backward()
    opt.step()
    if step == 0:
        print("weight.grad is", model.weight.grad)
