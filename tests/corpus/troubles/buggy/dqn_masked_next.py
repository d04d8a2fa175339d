
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

q = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 2))
opt = torch.optim.RMSprop(q.parameters())
for step in range(20):
    s, s2, r, a, alive = (
        torch.randn(32, 4),
        torch.randn(32, 4),
        torch.randn(32),
        torch.randint(2, (32, 1)),
        torch.rand(32) > 0.1,
    )
    nxt = torch.zeros(32)
    nxt[alive] = q(s2[alive]).max(1)[0]
    expected = (nxt * 0.999) + r
    loss = F.smooth_l1_loss(q(s).gather(1, a), expected.unsqueeze(1))
    opt.zero_grad()
    loss.backward()
    opt.step()
