import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(32, 4)
y = 3 * x[:, :1] - 2 * x[:, 1:2]
model = nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(40):
    opt.zero_grad()
    fit_loss = (model(x) - y).square().mean()
    penalty = model.weight.square().sum().item()
    loss = fit_loss + 0.5 * penalty
    loss.backward()
    opt.step()
