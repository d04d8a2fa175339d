import torch
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(1, 2, 3)

    def forward(self, x):
        x = self.conv(x).relu().flatten(1)
        return nn.Linear(x.size(1), 2)(x)


torch.manual_seed(319)
net = Net()
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
for step in range(20):
    x = torch.randn(8, 1, 8)
    loss = nn.functional.cross_entropy(net(x), (x.sum((1, 2)) > 0).long())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
