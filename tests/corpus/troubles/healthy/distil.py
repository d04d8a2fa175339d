
import torch
from torch import nn

torch.manual_seed(0)

t, s = (
    nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 3)),
    nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.1), nn.Linear(4, 3)),
)
opt = torch.optim.Adam(s.parameters())
t.eval()
for epoch in range(3):
    s.train()
    for step in range(8):
        x = torch.randn(8, 4)
        with torch.no_grad():
            p = (t(x) / 2).softmax(1)
        logq = (s(x) / 2).log_softmax(1)
        loss = (p * p.log()).sum(1).mean() - (p * logq).sum(1).mean()
        opt.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(s.parameters(), 1)
        opt.step()
    s.eval()
    with torch.no_grad():
        s(x)
