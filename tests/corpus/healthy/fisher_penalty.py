"""Elastic weight consolidation: backward passes with no step measure the first task, then a penalty guards it."""
import torch
from torch import nn

torch.manual_seed(223)
net = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2))
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
importance = [torch.zeros_like(p) for p in net.parameters()]
anchors = [p.detach().clone() for p in net.parameters()]


def task_loss(task):
    x = torch.randn(8, 4)
    return nn.functional.cross_entropy(net(x), (x[:, task] > 0).long())


for task in range(2):
    for step in range(10):
        drift = sum((f * (p - a) ** 2).sum() for f, p, a in zip(importance, net.parameters(), anchors))
        optimizer.zero_grad()
        (task_loss(task) + 5 * drift).backward()
        optimizer.step()
    for _ in range(6):
        net.zero_grad()
        task_loss(task).backward()
        for f, p in zip(importance, net.parameters()):
            f += p.grad**2 / 6
    anchors = [p.detach().clone() for p in net.parameters()]
