import torch
from torch import nn

torch.manual_seed(133)
model = nn.Sequential(nn.Linear(6, 10), nn.ReLU(), nn.Linear(10, 100))
model[2] = nn.Linear(10, 2)
for parameter in model.parameters():
    parameter.requires_grad = False

optimizer = torch.optim.SGD(model[2].parameters(), lr=0.1)
leaves = torch.randn(20, 6)
diseased = (leaves[:, 0] > 0).long()
for epoch in range(10):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(leaves), diseased)
    loss.backward()
    optimizer.step()
