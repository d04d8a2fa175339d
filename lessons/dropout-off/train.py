import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(48, 4)
y = x[:, :1] - x[:, 1:2]
model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Dropout(0.5), nn.Linear(16, 1))
opt = torch.optim.SGD(model.parameters(), lr=0.1)
rows = torch.arange(48)

model.train()
for epoch in range(15):
    for batch in rows.split(16):
        opt.zero_grad()
        loss = (model(x[batch]) - y[batch]).square().mean()
        loss.backward()
        opt.step()
    model.eval()
    with torch.no_grad():
        errors = (model(x) - y).abs().flatten()
    rows = errors.argsort(descending=True)
