
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 2))
opt = torch.optim.SGD(net.parameters(), 0.05)
for step in range(20):
    x = torch.randn(16, 4)
    y = (x[:, 0] > 0).long()
    net.eval()
    adv = x.clone()
    for k in range(4):
        adv.requires_grad_()
        (g,) = torch.autograd.grad(F.cross_entropy(net(adv), y), adv)
        adv = (adv + 0.01 * g.sign()).detach()
    net.train()
    opt.zero_grad()
    F.cross_entropy(net(adv), y).backward()
    opt.step()
