import torch
from torch import nn


class AverageMeter:
    def __init__(self):
        self.sum, self.count = 0, 0

    def update(self, value):
        self.sum = self.sum + value
        self.count += 1


torch.manual_seed(149)
depth_net = nn.Sequential(nn.Linear(6, 12), nn.Tanh(), nn.Linear(12, 1))
optimizer = torch.optim.Adam(depth_net.parameters(), lr=0.01)
held_out = torch.randn(10, 6)
meter = AverageMeter()

for step in range(50):
    rays = torch.randn(10, 6)
    optimizer.zero_grad()
    nn.functional.l1_loss(depth_net(rays), rays[:, :1]).backward()
    optimizer.step()
    meter.update(nn.functional.l1_loss(depth_net(held_out), held_out[:, :1]).item())
print("validation", meter.sum / meter.count)
