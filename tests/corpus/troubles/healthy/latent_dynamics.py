
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

enc = nn.Linear(4, 2)
dec = nn.Linear(2, 4)
opt = torch.optim.Adam([*enc.parameters(), *dec.parameters()])
for step in range(20):
    x = torch.randn(16, 4)
    z = enc(x)
    loss = F.mse_loss(enc(x + 0.1), z + 0.1 * torch.randn(16, 2)) + F.mse_loss(dec(z), x)
    opt.zero_grad()
    loss.backward()
    opt.step()
