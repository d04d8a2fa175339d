
import torch
from torch import nn

torch.manual_seed(0)

pi = nn.Linear(3, 2)
opt = torch.optim.Adam(pi.parameters(), 1e-2)
for ep in range(10):
    lps, rs = [], []
    for t in range(7):
        d = torch.distributions.Categorical(logits=pi(torch.randn(1, 3)))
        a = d.sample()
        lps.append(d.log_prob(a))
        rs.append(float(a))
    loss = -(torch.stack(lps) * torch.tensor(rs)).sum()
    opt.zero_grad()
    loss.backward()
    opt.step()
