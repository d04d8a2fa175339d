
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Linear(4, 4)
opt = torch.optim.SGD(net.parameters(), 0.1)


def losses(x):
    h = net(x)
    sparse = torch.FloatTensor([h.abs().mean()])
    return {"fit": F.mse_loss(h, x), "sparse": sparse}


for step in range(20):
    parts = losses(torch.randn(8, 4))
    total = sum(parts.values())
    opt.zero_grad()
    total.backward()
    opt.step()
