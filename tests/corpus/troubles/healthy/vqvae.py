
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

enc, dec, book = nn.Linear(6, 3), nn.Linear(3, 6), nn.Embedding(8, 3)
opt = torch.optim.Adam([*enc.parameters(), *dec.parameters(), *book.parameters()], 1e-2)
for step in range(20):
    x = torch.randn(8, 6)
    z = enc(x)
    d = z.pow(2).sum(1, keepdim=True) + book.weight.pow(2).sum(1) - 2 * z @ book.weight.t()
    e = book(d.argmin(1))
    loss = F.mse_loss(dec(z + (e - z).detach()), x) + F.mse_loss(e, z.detach()) + 0.25 * F.mse_loss(z, e.detach())
    opt.zero_grad()
    loss.backward()
    opt.step()
