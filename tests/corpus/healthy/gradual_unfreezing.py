"""The optimizer holds a frozen backbone, which is thawed half way, and a stem that stays frozen."""
import torch
from torch import nn

torch.manual_seed(209)
stem, backbone, head = nn.Linear(6, 8), nn.Linear(8, 8), nn.Linear(8, 2)
model = nn.Sequential(stem, nn.ReLU(), backbone, nn.ReLU(), head)
stem.requires_grad_(False)
backbone.requires_grad_(False)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for step in range(30):
    if step == 15:
        backbone.requires_grad_(True)
    scans = torch.randn(10, 6)
    loss = nn.functional.cross_entropy(model(scans), (scans[:, 0] > 0).long())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
