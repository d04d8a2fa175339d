"""DARTS alternates two optimizers over one network. Each loss reaches both groups, and each clears its own first."""
import torch
from torch import nn

torch.manual_seed(224)
candidates = nn.ModuleList([nn.Linear(4, 1), nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 1))])
alphas = torch.zeros(2, requires_grad=True)
weight_opt = torch.optim.SGD(candidates.parameters(), lr=0.05, momentum=0.9)
alpha_opt = torch.optim.Adam([alphas], lr=0.01)


def error(x):
    mixed = sum(share * op(x) for share, op in zip(alphas.softmax(0), candidates))
    return (mixed - x[:, :1].abs()).pow(2).mean()


for step in range(14):
    for optimizer in (alpha_opt, weight_opt):
        optimizer.zero_grad()
        error(torch.randn(10, 4)).backward()
        optimizer.step()
