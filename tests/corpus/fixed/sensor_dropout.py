import random

import torch
from torch import nn

model = nn.Sequential(nn.Linear(6, 8), nn.GELU(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(model.parameters())

for step in range(80):
    readings = torch.randn(8, 6)
    estimate = model(readings)
    loss = (estimate - readings.mean(1, keepdim=True)).pow(2).mean()
    if random.random() < 0.25:
        readings = readings.clone()
        readings[:, random.randrange(6)] = 0
        loss = loss + (model(readings) - estimate.detach()).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
