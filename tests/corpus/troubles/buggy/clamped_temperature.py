
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

t = nn.Parameter(torch.tensor(100.0))
enc = nn.Linear(4, 4)
opt = torch.optim.Adam([t, *enc.parameters()], 1e-2)
for step in range(30):
    x = torch.randn(8, 4)
    logits = t.clamp(0, 4.6).exp() * F.normalize(enc(x)) @ F.normalize(x).T
    loss = F.cross_entropy(logits, torch.arange(8))
    opt.zero_grad()
    loss.backward()
    opt.step()
