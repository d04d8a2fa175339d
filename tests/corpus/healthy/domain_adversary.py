"""A gradient-reversal layer sends the domain loss into the features on purpose, under one optimizer."""
import torch
from torch import nn


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -0.3 * grad


torch.manual_seed(216)
features, labeller, domain = nn.Sequential(nn.Linear(4, 8), nn.ReLU()), nn.Linear(8, 2), nn.Linear(8, 2)
optimizer = torch.optim.SGD(nn.ModuleList([features, labeller, domain]).parameters(), lr=0.05)
where = torch.arange(16) // 8

for step in range(15):
    x = torch.randn(16, 4) + where[:, None]
    h = features(x)
    label_loss = nn.functional.cross_entropy(labeller(h[:8]), (x[:8, 0] > 0).long())
    domain_loss = nn.functional.cross_entropy(domain(Reverse.apply(h)), where)
    optimizer.zero_grad()
    label_loss.backward(retain_graph=True)
    domain_loss.backward()
    optimizer.step()
