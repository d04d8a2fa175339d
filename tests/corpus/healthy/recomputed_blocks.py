"""Both kinds of checkpointing, around dropout and an in-place activation."""
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(221)
stem, head = nn.Linear(3, 8), nn.Linear(8, 1)
blocks = nn.ModuleList(nn.Sequential(nn.Linear(8, 8), nn.ReLU(inplace=True), nn.Dropout(0.1)) for _ in range(2))
optimizer = torch.optim.Adam(nn.ModuleList([stem, blocks, head]).parameters(), lr=0.01)

for step in range(12):
    x = torch.randn(10, 3)
    h = checkpoint(blocks[0], stem(x), use_reentrant=True)
    h = checkpoint(blocks[1], h, use_reentrant=False)
    loss = (head(h) - x[:, :1]).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
