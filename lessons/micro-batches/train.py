import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(64, 4)
y = x[:, :1] - x[:, 1:2] + 0.5 * torch.randn(64, 1)
model = nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(30):
    for inputs, targets in zip(x.split(16), y.split(16), strict=True):
        opt.zero_grad()
        loss = (model(inputs) - targets).square().mean() / 4
        loss.backward()
    opt.step()
