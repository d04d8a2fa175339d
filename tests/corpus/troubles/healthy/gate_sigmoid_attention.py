
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

a, b = nn.Linear(4, 4), nn.Linear(4, 3)
opt = torch.optim.Adam([*a.parameters(), *b.parameters()])
for step in range(20):
    x = torch.randn(8, 4)
    loss = F.cross_entropy(b(a(x).sigmoid()), torch.randint(3, (8,))) + a(x).sigmoid().softmax(1)[:, 0].mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
