import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

torch.manual_seed(0)
x = torch.randn(64, 4)
labels = x[:, :3].argmax(dim=1)

small = nn.Linear(4, 3)
large = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 3))
small_opt = torch.optim.SGD(small.parameters(), lr=0.2)
large_opt = torch.optim.SGD(large.parameters(), lr=0.2)

for step in range(60):
    small_out, large_out = small(x), large(x)

    small_loss = cross_entropy(small_out, labels) + mse_loss(small_out, large_out)
    small_opt.zero_grad()
    small_loss.backward()
    small_opt.step()

    large_loss = cross_entropy(large_out, labels) + mse_loss(large_out, small_out.detach())
    large_opt.zero_grad()
    large_loss.backward()
    large_opt.step()
