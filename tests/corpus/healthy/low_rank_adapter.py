"""Only the adapter trains. Its second matrix starts at zero, so the first has a zero gradient at first."""
import torch
from torch import nn

torch.manual_seed(405)
base = nn.Linear(6, 6).requires_grad_(False)
down, up = nn.Parameter(torch.randn(6, 2)), nn.Parameter(torch.zeros(2, 6))
optimizer = torch.optim.AdamW([down, up], lr=0.02)
warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(step / 5, 1))

for step in range(16):
    x = torch.randn(8, 6)
    out = base(x)
    out += x @ down @ up
    nn.functional.mse_loss(out, x).backward()
    optimizer.step()
    warm_up.step()
    optimizer.zero_grad()
base.weight += (down @ up).T.detach()
