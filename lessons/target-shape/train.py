import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(32, 3)
price = 2 * x[:, 0] - x[:, 1] + 5
model = nn.Linear(3, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(60):
    opt.zero_grad()
    prediction = model(x)
    error = prediction - price
    loss = error.square().mean()
    loss.backward()
    opt.step()
