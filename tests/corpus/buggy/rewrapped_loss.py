import torch
from torch import nn


def overlap_loss(mask, truth):
    score = 1 - 2 * (mask * truth).sum() / (mask.sum() + truth.sum())
    return torch.tensor(score.item(), requires_grad=True)


torch.manual_seed(154)
tiles = torch.rand(4, 1, 6, 6)
roads = (tiles > 0.6).float()
segmenter = nn.Sequential(nn.Conv2d(1, 1, 3, padding=1), nn.Sigmoid())
optimizer = torch.optim.Adam(segmenter.parameters(), lr=0.05)
for epoch in range(15):
    optimizer.zero_grad()
    loss = overlap_loss(segmenter(tiles), roads)
    loss.backward()
    optimizer.step()
