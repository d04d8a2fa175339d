"""SAM climbs along the gradient in place, takes a second gradient there, and climbs back before stepping."""
import torch
from torch import nn

torch.manual_seed(205)
model = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 3))
base = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

for step in range(14):
    x = torch.randn(16, 5)
    y = x[:, :3].argmax(1)
    nn.functional.cross_entropy(model(x), y).backward()
    with torch.no_grad():
        norm = torch.stack([p.grad.norm() for p in model.parameters()]).norm()
        climbs = [0.05 * p.grad / norm for p in model.parameters()]
        for p, climb in zip(model.parameters(), climbs):
            p.add_(climb)
    base.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    with torch.no_grad():
        for p, climb in zip(model.parameters(), climbs):
            p.sub_(climb)
    base.step()
    base.zero_grad()
