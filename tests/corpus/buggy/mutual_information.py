import torch
from torch import nn

torch.manual_seed(121)
critic = nn.Sequential(nn.Linear(2, 16), nn.ReLU(), nn.Linear(16, 1))
opt = torch.optim.Adam(critic.parameters(), lr=5e-3)
average = 1.0

for i in range(15):
    x = torch.randn(32, 1)
    y = x + 0.5 * torch.randn(32, 1)
    joint = critic(torch.cat([x, y], 1)).mean()
    partition = critic(torch.cat([x, y[torch.randperm(32)]], 1)).exp().mean()
    average = 0.9 * average + 0.1 * partition
    loss = partition / average - joint
    opt.zero_grad()
    loss.backward()
    opt.step()
print("estimate", (joint - partition.log()).item())
