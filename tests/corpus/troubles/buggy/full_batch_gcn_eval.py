
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class GCN(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(4, 8), nn.Linear(8, 2)

    def forward(self, x):
        return self.b(F.dropout(self.a(x).relu(), 0.5, training=self.training))


net = GCN()
opt = torch.optim.Adam(net.parameters(), 1e-2)
x = torch.randn(30, 4)
y = (x[:, 0] > 0).long()
net.train()
for epoch in range(30):
    opt.zero_grad()
    F.cross_entropy(net(x), y).backward()
    opt.step()
    net.eval()
    with torch.no_grad():
        acc = (net(x).argmax(1) == y).float().mean()
