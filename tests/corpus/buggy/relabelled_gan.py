import torch
from torch import nn

torch.manual_seed(302)
judge = nn.Sequential(nn.Linear(3, 1), nn.Sigmoid(), nn.Flatten(0))
optimizer = torch.optim.Adam(judge.parameters(), lr=0.02)
criterion = nn.BCELoss()

for i in range(10):
    label = torch.full((8,), 1.0)
    real_error = criterion(judge(torch.randn(8, 3) + 1), label)
    label.fill_(0.0)
    fake_error = criterion(judge(torch.randn(8, 3)), label)
    optimizer.zero_grad()
    (real_error + fake_error).backward()
    optimizer.step()
