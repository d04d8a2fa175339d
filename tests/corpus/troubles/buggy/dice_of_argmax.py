
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Loss(nn.Module):
    def forward(self, logits, y):
        pred = F.one_hot(logits.argmax(1), 3).float()
        t = F.one_hot(y, 3).float()
        dice = 1 - 2 * (pred * t).sum() / (pred.sum() + t.sum())
        return F.cross_entropy(logits, y) + dice


net = nn.Conv2d(1, 3, 1)
crit = Loss()
opt = torch.optim.Adam(net.parameters(), 1e-2)
for step in range(20):
    x = torch.randn(2, 1, 6, 6)
    loss = crit(net(x), (x[:, 0] > 0).long())
    opt.zero_grad()
    loss.backward()
    opt.step()
