import torch
from torch import nn

torch.manual_seed(0)
wind = torch.sin(torch.arange(400) / 5) + 0.1 * torch.randn(400)
windows = wind.unfold(0, 9, 1)

model = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
batch = windows[:16].clone()

for step in range(80):
    past, future = batch[:, :8], batch[:, 8:]
    loss = (model(past) - future).square().mean()
    rows = torch.randint(len(windows), (16,))
    batch.copy_(windows[rows])
    opt.zero_grad()
    loss.backward()
    opt.step()
