import torch
from torch import nn

torch.manual_seed(148)
model = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

total = 0.0
for step in range(60):
    birdsong = torch.randn(8, 5)
    loss = nn.functional.cross_entropy(model(birdsong), birdsong[:, :3].argmax(1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    total += loss.item()
print(f"mean loss {total / 60:.3f}")
