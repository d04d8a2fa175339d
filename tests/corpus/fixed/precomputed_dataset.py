import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(308)
pretrained = nn.Sequential(nn.Linear(7, 5), nn.Tanh()).eval()
documents = torch.randn(24, 7)
features = pretrained(documents).detach()
dataset = TensorDataset(features, (documents[:, 0] > 0).long())

probe = nn.Linear(5, 2)
optimizer = torch.optim.Adam(probe.parameters(), lr=0.02)
for epoch in range(3):
    for x, y in DataLoader(dataset, batch_size=8):
        optimizer.zero_grad()
        nn.functional.cross_entropy(probe(x), y).backward()
        optimizer.step()
