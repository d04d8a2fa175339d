import copy

import torch
from torch import nn

torch.manual_seed(0)

q = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 1))
qt = copy.deepcopy(q)
opt = torch.optim.Adam(q.parameters(), 1e-2)
for step in range(20):
    s, s2, r, done = torch.randn(32, 4), torch.randn(32, 4), torch.randn(32), torch.zeros(32)
    with torch.no_grad():
        y = r + 0.99 * (1 - done) * qt(s2)
    loss = nn.MSELoss()(q(s), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
