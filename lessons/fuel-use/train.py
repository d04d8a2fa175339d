import torch
from torch import nn

torch.manual_seed(0)
trips = torch.randn(320, 3)
litres = trips @ torch.tensor([[2.0], [-1.0], [0.5]]) + 3

model = nn.Linear(3, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.05)

for epoch in range(3):
    opt.zero_grad()
    total = 0.0
    for x, y in zip(trips.split(16), litres.split(16)):
        loss = (model(x) - y).square().mean()
        loss.backward()
        opt.step()
        total += loss.item()
    print(f"epoch {epoch}: mean loss {total / 20:.3f}")
