
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)


class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(6, 6)
        self.fc = nn.Linear(6, 2)

    def forward(self, x):
        keep = torch.sign(F.relu(self.score(x)))
        return self.fc(x * keep)


net = Gate()
opt = torch.optim.Adam(net.parameters(), 1e-2)
for step in range(30):
    x = torch.randn(16, 6)
    loss = F.cross_entropy(net(x), (x[:, 0] > 0).long())
    opt.zero_grad()
    loss.backward()
    opt.step()
