
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

score, head = nn.Linear(6, 1), nn.Linear(6, 2)
opt = torch.optim.Adam([*score.parameters(), *head.parameters()], 1e-2)
for step in range(30):
    x = torch.randn(8, 5, 6)
    w = F.softmax(score(x), dim=-1)
    loss = F.cross_entropy(head((w * x).sum(1)), torch.randint(2, (8,)))
    opt.zero_grad()
    loss.backward()
    opt.step()
