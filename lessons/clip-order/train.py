import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(160, 4)
y = x[:, :1] - x[:, 1:2]
y[100] = 300
model = nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1)

for epoch in range(4):
    for inputs, targets in zip(x.split(16), y.split(16), strict=True):
        opt.zero_grad()
        loss = (model(inputs) - targets).square().mean()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        loss.backward()
        opt.step()
