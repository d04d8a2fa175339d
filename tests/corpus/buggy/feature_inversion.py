import torch
from torch import nn

torch.manual_seed(126)
extractor = nn.Sequential(nn.Conv2d(1, 3, 3), nn.ReLU(), nn.AvgPool2d(2)).eval()
photo = torch.rand(1, 1, 8, 8)
target = extractor(photo)

guess = torch.rand_like(photo).requires_grad_()
optimizer = torch.optim.Adam([guess], lr=0.05)
for step in range(10):
    optimizer.zero_grad()
    distance = torch.dist(extractor(guess), target)
    distance.backward()
    optimizer.step()
print(distance.item())
