import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(321)
small, large = nn.Linear(4, 3), nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
small_opt, large_opt = torch.optim.SGD(small.parameters(), lr=0.1), torch.optim.SGD(large.parameters(), lr=0.1)

for step in range(12):
    x = torch.randn(16, 4)
    small_out, large_out = small(x), large(x)
    large_loss = F.cross_entropy(large_out, x[:, :3].argmax(1))
    small_loss = F.mse_loss(small_out, large_out.detach())
    small_opt.zero_grad()
    large_opt.zero_grad()
    small_loss.backward(retain_graph=True)
    large_loss.backward()
    small_opt.step()
    large_opt.step()
