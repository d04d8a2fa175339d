
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)

net = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Linear(8, 2))
opt = torch.optim.SGD(net.parameters(), 0.1)
for epoch in range(4):
    for i in range(10):
        x = torch.randn(8, 4)
        loss = F.cross_entropy(net(x), (x[:, 0] > 0).long())
        opt.zero_grad()
        loss.backward()
        opt.step()
    net.eval()
    val = F.cross_entropy(net(x), (x[:, 0] > 0).long())
