import torch

torch.manual_seed(0)
towns = torch.randn(12, 2)
known = (towns[:, None] - towns).norm(dim=2)
points = torch.randn(12, 2, requires_grad=True)
opt = torch.optim.SGD([points], lr=1.0)

for step in range(60):
    opt.zero_grad()
    offsets = points[:, None] - points
    squared = offsets.square().sum(dim=2)
    distance = squared.sqrt()
    loss = (distance - known).square().mean()
    loss.backward()
    opt.step()
