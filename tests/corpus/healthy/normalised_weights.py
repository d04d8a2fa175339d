"""Spectral norm updates its vectors in place on every forward pass, and there are two before each backward."""
import torch
from torch import nn
from torch.nn.utils import parametrizations, spectral_norm

torch.manual_seed(208)
scorer = nn.Sequential(
    spectral_norm(nn.Linear(4, 8)),
    nn.ReLU(),
    parametrizations.spectral_norm(nn.Linear(8, 8)),
    nn.ReLU(),
    parametrizations.weight_norm(nn.Linear(8, 1)),
)
optimizer = torch.optim.Adam(scorer.parameters(), lr=5e-3)

for step in range(24):
    hinge = (1 - scorer(torch.randn(8, 4) + 1)).relu().mean() + (1 + scorer(torch.randn(8, 4) - 1)).relu().mean()
    optimizer.zero_grad()
    hinge.backward()
    optimizer.step()
