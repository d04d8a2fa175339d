import math

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Att(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(8, 24)
        self.out = nn.Linear(8, 2)

    def forward(self, x, pad):
        q, k, v = self.qkv(x).chunk(3, -1)
        s = (q @ k.transpose(1, 2)).masked_fill(pad[:, None], -math.inf)
        return self.out((s.softmax(-1) @ v).mean(1))


net = Att()
opt = torch.optim.Adam(net.parameters(), 1e-2)
for step in range(400):
    n = torch.randint(1, 6, (8,))
    if step == 310:
        n[3] = 0
    loss = F.cross_entropy(net(torch.randn(8, 5, 8), torch.arange(5) >= n[:, None]), torch.randint(2, (8,)))
    opt.zero_grad()
    loss.backward()
    opt.step()
