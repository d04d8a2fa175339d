"""A throwaway copy is trained on each task, and the original moves towards it without ever having a gradient."""
import copy

import torch
from torch import nn

torch.manual_seed(408)
meta = nn.Sequential(nn.Linear(1, 6), nn.Tanh(), nn.Linear(6, 1))
outer = torch.optim.SGD(meta.parameters(), lr=0.3)

for task in range(10):
    learner, phase = copy.deepcopy(meta), torch.rand(1)
    inner = torch.optim.SGD(learner.parameters(), lr=0.05)
    for _ in range(3):
        x = torch.randn(8, 1)
        inner.zero_grad()
        (learner(x) - torch.sin(x + phase)).pow(2).mean().backward()
        inner.step()
    for start, end in zip(meta.parameters(), learner.parameters()):
        start.grad = start.data - end.data
    outer.step()
