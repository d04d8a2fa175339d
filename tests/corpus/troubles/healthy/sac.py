import copy

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

q = nn.Linear(4, 1)
qt = copy.deepcopy(q)
pi = nn.Linear(3, 2)
la = torch.zeros(1, requires_grad=True)
qo, po, ao = torch.optim.Adam(q.parameters()), torch.optim.Adam(pi.parameters()), torch.optim.Adam([la])


def act(s):
    m, l = pi(s).chunk(2, 1)
    d = torch.distributions.Normal(m, l.clamp(-5, 2).exp())
    u = d.rsample()
    a = u.tanh()
    return a, d.log_prob(u) - torch.log(1 - a * a + 1e-6)


for step in range(20):
    s, s2, r = torch.randn(8, 3), torch.randn(8, 3), torch.randn(8, 1)
    alpha = la.exp().item()
    with torch.no_grad():
        a2, lp2 = act(s2)
        y = r + 0.99 * (qt(torch.cat([s2, a2], 1)) - alpha * lp2)
    l = F.mse_loss(q(torch.cat([s, torch.rand(8, 1)], 1)), y)
    qo.zero_grad()
    l.backward()
    qo.step()
    a, lp = act(s)
    l = (alpha * lp - q(torch.cat([s, a], 1))).mean()
    po.zero_grad()
    l.backward()
    po.step()
    l = -la.exp() * (lp.detach().mean() + 1)
    ao.zero_grad()
    l.backward()
    ao.step()
