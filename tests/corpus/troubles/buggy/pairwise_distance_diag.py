
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

emb = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, 4))
opt = torch.optim.Adam(emb.parameters(), 1e-2)
for step in range(30):
    y = torch.randint(3, (16,))
    z = emb(torch.randn(16, 6) + y[:, None])
    sq = (z[:, None] - z[None]).pow(2).sum(-1)
    dist = sq.sqrt()
    same = (y[:, None] == y[None]).float()
    loss = (same * dist + (1 - same) * F.relu(1 - dist)).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
