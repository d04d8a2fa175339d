"""What the recipes share: a small network, and a healthy loop that prints every bit of its result."""

import hashlib

import torch
from torch import nn

torch.manual_seed(0)
x = torch.randn(8, 4)


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))


def digest(*tensors):
    return hashlib.sha256(repr([tensor.tolist() for tensor in tensors]).encode()).hexdigest()[:12]


def train(net, forward=None, inputs=x, steps=4):
    optimizer = torch.optim.SGD(net.parameters(), lr=0.05)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = ((forward or net)(inputs) - 1).square().mean()
        loss.backward()
        optimizer.step()
    print(digest(*net.parameters()))
    return net
